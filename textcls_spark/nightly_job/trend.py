"""This night's point in the trend, and the classes whose share has left its baseline."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from textcls_spark.inference.predictor import Predictor, Status
from textcls_spark.nightly_job.data_checks import compute_near_duplicate_share
from textcls_spark.nightly_job.history import BaselineNight, truncate_sample
from textcls_spark.nightly_job.input_sample import InputSample
from textcls_spark.runtime.array_types import Ints
from textcls_spark.schemas.report import NightlySections, TrendPoint

MIN_SHARE_CHANGE, MIN_SHARE_RATIO, MIN_Z_SCORE = 0.025, 1.2, 3.5
MAX_WARNINGS = 3


def build_trend_point(sections: NightlySections, sample: InputSample) -> TrendPoint:
    corpus, gate, data_checks = sections.get("corpus"), sections["gate"], sections["data_checks"]
    checks = data_checks["checks"] if data_checks else []
    texts = truncate_sample(sample.rows["text"])
    return {
        "date": sections["date"],
        "outcome": sections["verdict"]["outcome"],
        "rows": sample.row_count,
        "near_duplicate_share": compute_near_duplicate_share(texts) if len(texts) else None,
        "novel_share": {check["name"]: check["value"] for check in checks}.get("unfamiliar text"),
        "labeled_share": corpus["statuses"]["labeled"] if corpus else None,
        "mean_confidence": corpus["mean_confidence"] if corpus else None,
        "class_shares": corpus["class_shares"] if corpus else {},
        "macro_f1": gate["macro_f1"] if gate else None,
        "interval": gate.get("interval") if gate else None,
    }


def describe_class_shifts(
    model: Predictor, sample: InputSample, baseline: Sequence[BaselineNight]
) -> list[str]:
    """Compare with the older half of ``baseline``, which a gradual drift has not reached.

    ``model`` labels both samples, so a change of model is not reported as drift.
    """
    nights = baseline[: (len(baseline) + 1) // 2]
    if not nights:
        return []
    counts = _count_classes(model, truncate_sample(sample.rows["text"]))
    counts_by_night = np.array([_count_classes(model, night.texts) for night in nights])
    old_counts = counts_by_night.sum(axis=0)
    total, old_total = max(counts.sum(), 1), max(old_counts.sum(), 1)
    shares = counts / total
    # The median, so that one night's surge does not shift the baseline.
    old_shares = np.median(
        counts_by_night / np.maximum(counts_by_night.sum(axis=1, keepdims=True), 1), axis=0
    )
    pooled = (counts + old_counts) / (total + old_total)
    changes = np.abs(shares - old_shares)
    is_shifted = (
        (changes > MIN_Z_SCORE * np.sqrt(pooled * (1 - pooled) * (1 / total + 1 / old_total)))
        & (changes >= MIN_SHARE_CHANGE)
        & (np.maximum(shares, old_shares) >= MIN_SHARE_RATIO * np.minimum(shares, old_shares))
    )
    return [
        f"The share of the class {model.classes[index]} is {shares[index]:.0%}, against "
        f"{old_shares[index]:.0%} on the nights from {nights[0].trend['date']} to "
        f"{nights[-1].trend['date']}."
        for index in np.argsort(-changes)
        if is_shifted[index]
    ][:MAX_WARNINGS]


def _count_classes(model: Predictor, texts: pa.Array) -> Ints:
    predictions = model.score_texts(texts)
    class_indices = predictions.class_indices[predictions.status == Status.LABELED]
    return np.bincount(class_indices, minlength=len(model.classes))
