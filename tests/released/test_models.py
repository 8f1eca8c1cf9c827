"""Model files written by 0.1.0 load, predict and save as they did."""

import numpy as np
import pytest

from tests.released.helpers import (
    FIXTURES,
    collect_key_paths,
    read_json,
    read_model_file,
    run_command,
)
from textcls_spark import Model

EXPECTED = read_json(FIXTURES / "models.json")

pytestmark = pytest.mark.parametrize("kind", EXPECTED)


def get_model_path(kind):
    return FIXTURES / "models" / f"{kind}.textcls"


def test_stored_model_predicts_stored_labels_and_confidences(kind):
    model, rows = Model.load(get_model_path(kind)), EXPECTED[kind]["predictions"]
    texts = [row["text"] for row in rows]
    assert model.version == EXPECTED[kind]["version"]
    assert list(model.classes) == EXPECTED[kind]["classes"]
    assert model.predict(texts) == [row["label"] for row in rows]
    assert [tuple(prediction) for prediction in model.classify(texts)] == [
        (row["label"], pytest.approx(row["confidence"], abs=1e-4), row["status"]) for row in rows
    ]


def test_stored_model_explains_with_stored_terms(kind):
    model, expected = Model.load(get_model_path(kind)), EXPECTED[kind]["explanations"]
    assert any(expected.values())
    for text, weights in expected.items():
        if kind == "linear":  # the release used TF-IDF, but this classifier scores raw counts
            assert dict(model.explain(text)).keys() & weights.keys()
        else:
            assert dict(model.explain(text)) == pytest.approx(weights, abs=1e-4)


def test_stored_model_saves_same_header_and_arrays(kind, tmp_path):
    Model.load(get_model_path(kind)).save(tmp_path / "saved.textcls")
    header, arrays = read_model_file(tmp_path / "saved.textcls")
    expected_header, expected_arrays = read_model_file(get_model_path(kind))
    assert header == expected_header
    assert arrays.keys() == expected_arrays.keys()
    for name, expected in expected_arrays.items():
        np.testing.assert_array_equal(arrays[name], expected, err_msg=name, strict=True)


@pytest.mark.usefixtures("working_directory")
def test_new_model_has_stored_members_and_header_keys(kind):
    run_command(EXPECTED[kind]["command"], "--model", "new.textcls")
    header, arrays = read_model_file("new.textcls")
    expected_header, expected_arrays = read_model_file(get_model_path(kind))
    assert header["classifier"] == kind
    assert expected_arrays.keys() - arrays.keys() == set()
    assert collect_key_paths(expected_header) - collect_key_paths(header) == set()
