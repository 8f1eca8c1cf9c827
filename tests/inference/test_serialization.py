import io
import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import textcls_spark as textcls
from tests.support import make_synthetic_table, make_synthetic_texts
from textcls_spark import InputError, Model
from textcls_spark.inference.serialization import (
    HEADER_NAME,
    compute_model_version,
    deserialize_model,
    serialize_model,
)

TEXTS = make_synthetic_texts(20, seed=5)[0]


@pytest.fixture(scope="module")
def model_bytes():
    return serialize_model(textcls.train(make_synthetic_table(30), method="maxent"))


def rewrite_member(model_bytes, name, transform):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(model_bytes)) as old, zipfile.ZipFile(buffer, "w") as new:
        for member in old.namelist():
            new.writestr(
                member, transform(old.read(member)) if member == name else old.read(member)
            )
    return buffer.getvalue()


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@pytest.mark.parametrize("method", ["auto", "b-me", "tca", "tr-lsa"])
def test_model_round_trips_through_file_and_pickle(method, tmp_path):
    source = None if method == "b-me" else make_synthetic_table(60, seed=2)
    pool = make_synthetic_table(120, seed=1).drop_columns("label")
    model = textcls.train(make_synthetic_table(30), pool, source, method=method)
    model.save(tmp_path / "model")
    expected = model.classify(TEXTS)

    loaded = Model.load(tmp_path / "model")
    assert loaded.classify(TEXTS) == expected
    assert serialize_model(loaded) == serialize_model(model)
    assert pickle.loads(pickle.dumps(loaded)).classify(TEXTS) == expected


def test_model_stores_user_dictionary(tmp_path):
    dictionary_path = tmp_path / "words.txt"
    dictionary_path.write_text("酸汤鱼\n", encoding="gb18030")
    seeds = {"text": ["凯里酸汤鱼", "坐飞机"], "label": ["食", "行"]}
    model_bytes = serialize_model(
        textcls.train(seeds, user_dict=dictionary_path, encoding="gb18030")
    )
    dictionary_path.unlink()
    assert "酸汤鱼" in deserialize_model(model_bytes).analyzer.tokens("凯里酸汤鱼")


def test_boilerplate_is_stored_in_format_2_and_changes_version(model_bytes):
    model = deserialize_model(model_bytes)
    analyzer = replace(model.analyzer, boilerplate=np.array([3, 2**63], "<u8").tobytes())
    changed = replace(model, analyzer=analyzer)
    changed_bytes = serialize_model(changed)
    assert deserialize_model(changed_bytes).analyzer == analyzer
    assert b'"format_version": 2' in changed_bytes
    assert compute_model_version(changed) != compute_model_version(model)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_weight_is_rejected(model_bytes, value):
    model = deserialize_model(model_bytes)
    model.classifier.coefficients[0, 0] = value
    with pytest.raises(InputError, match="NaN or infinite"):
        deserialize_model(serialize_model(model))


def test_newer_format_raises_upgrade_error(model_bytes):
    newer = rewrite_member(
        model_bytes, HEADER_NAME, lambda old: json.dumps(json.loads(old) | {"format_version": 3})
    )
    with pytest.raises(InputError, match="upgrade"):
        deserialize_model(newer)


@pytest.mark.parametrize(
    ("member", "content"),
    [
        (HEADER_NAME, b"[]"),
        ("classifier/coefficients.npy", encode_npy(np.array([print], object))),
        ("classifier/coefficients.npy", encode_npy(np.zeros((3, 3), np.float32))),
        ("classifier/intercept.npy", encode_npy(np.zeros(7, np.float32))),
        ("vocabulary/keys.npy", encode_npy(np.arange(9999, dtype=np.uint64))),
        ("vocabulary/lines.npy", encode_npy(np.zeros(3))),
    ],
    ids=[
        "header-not-an-object",
        "pickled-coefficients",
        "wrong-coefficient-shape",
        "wrong-intercept-shape",
        "wrong-term-hash-count",
        "invalid-term-strings",
    ],
)
def test_inconsistent_member_is_rejected(model_bytes, member, content):
    with pytest.raises(InputError, match="damaged"):
        deserialize_model(rewrite_member(model_bytes, member, lambda _: content))


def test_corruption_is_rejected_or_harmless(model_bytes):
    rng, expected, rejected_count = (
        np.random.default_rng(0),
        deserialize_model(model_bytes).classify(TEXTS),
        0,
    )
    for attempt in range(300):
        damaged = bytearray(model_bytes)
        offset = -1 - int(
            rng.integers(700 if attempt % 2 else len(model_bytes))
        )  # often in the zip's index
        damaged[offset] ^= int(rng.integers(1, 256))
        try:
            model = deserialize_model(bytes(damaged[: offset if attempt % 5 == 0 else None]))
        except InputError:
            rejected_count += 1
        else:
            assert model.classify(TEXTS) == expected
    assert rejected_count > 150


def test_format_1_model_gives_stored_predictions():
    """Made from the demo's labeled texts. If this fails, the format has changed: migrate."""
    model = Model.load(Path(__file__).with_name("format-1.textcls"))
    predictions = model.classify(["主隊最後一分鐘進球", "央行下调利率", "用小火炖牛肉"])
    assert [prediction.label for prediction in predictions] == ["体育", "财经", "美食"]
    assert [prediction.confidence for prediction in predictions] == pytest.approx(
        [0.996, 0.779, 0.967], abs=1e-3
    )
