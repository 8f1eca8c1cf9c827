import numpy as np
import pyarrow as pa
import pytest

from tests.support import make_synthetic_table
from textcls_spark.metrics.precision_coverage import CalibrationData, compute_precision_curve


@pytest.mark.parametrize("row_count", [0, 1, 7, 500])
def test_curve_points_match_thresholded_predictions(row_count):
    rng = np.random.default_rng(row_count)
    confidence, weight = rng.random(row_count).round(1), rng.random(row_count)
    correct = rng.random(row_count) < confidence
    points = compute_precision_curve(CalibrationData(confidence, correct, weight / weight.sum()))
    for point in points:
        is_covered = confidence >= point["confidence"]
        assert point["coverage"] == pytest.approx(weight[is_covered].sum() / weight.sum())
        assert point["precision"] == pytest.approx(
            np.average(correct[is_covered], weights=weight[is_covered])
        )
    assert [point["coverage"] for point in points[-1:]] == pytest.approx([1] * bool(row_count))


def test_abstentions_are_excluded_from_coverage(nightly):
    test = make_synthetic_table(90, seed=7)
    unknown = pa.table({"id": ["x"] * 10, "text": [*"αβγδεζηθικ"], "label": ["c0"] * 10})
    report = nightly.run_next_day(
        test=nightly.write_table("test.parquet", pa.concat_tables([test, unknown]))
    )
    assert report["scores"]["abstained"] == pytest.approx(0.1)
    assert report["coverage"]["points"][-1]["coverage"] == pytest.approx(0.9)


def test_report_has_suspect_texts_and_low_margin_suggestions(nightly):
    labels = nightly.labeled["label"].to_pylist()
    nightly.set_labels([*labels[1:7], *labels[6:]])
    texts = nightly.labeled["text"].to_pylist()
    ambiguous = "c0w1 c0w2 c0w3 c0w4 c1w1 c1w2 c1w3 c1w4"
    extra = pa.table({"id": ["ambiguous"], "text": [ambiguous], "label": ["?"]})
    nightly.add_day(pool=pa.concat_tables([make_synthetic_table(300), nightly.labeled, extra]))
    report = nightly.run_job(method="auto", **{"nightly.gate.share": 0})

    suspects = {row["id"]: (row["text"], row["suggested_label"]) for row in report["suspects"]}
    assert suspects == {f"{row:05}": (texts[row], labels[row]) for row in range(6)}
    suggested_texts = [row["text"] for row in report["label_next"]]
    assert ambiguous in suggested_texts
    assert not set(suggested_texts) & set(texts)
    assert {row["label"] for row in report["label_next"][:3]} == {"c0", "c1", "c2"}
