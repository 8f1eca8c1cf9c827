import numpy as np
import pytest

import textcls_spark as textcls
from textcls_spark.data.training_data import MAX_DENSE_CLASSES

CLASS_COUNT = MAX_DENSE_CLASSES + 1


def make_rows(rows_per_class, seed):
    """Each text has four of its class's twelve words, and six shared words."""
    rng, labels = np.random.default_rng(seed), np.repeat(range(CLASS_COUNT), rows_per_class)
    words = ["".join(word) for word in np.random.default_rng(0).choice([*"abcdefgh"], (7000, 8))]
    indices = np.hstack(
        [
            12 * labels[:, None] + rng.integers(12, size=(len(labels), 4)),
            rng.integers(6500, 7000, (len(labels), 6)),
        ]
    )
    texts = [" ".join(words[index] for index in row) for row in indices]
    return {"text": texts, "label": [f"c{label}" for label in labels]}


@pytest.fixture(scope="module")
def model():
    pool = {"text": make_rows(6, seed=2)["text"]}
    return textcls.train(make_rows(5, seed=1), pool, audit={"repair": "off"})


def test_centroids_classify_new_rows(model):
    rows = make_rows(1, seed=3)
    assert model.record["model"].endswith("centroids")
    assert np.mean(np.array(model.predict(rows["text"])) == rows["label"]) > 0.9


def test_saved_model_predicts_and_explains_identically(model, tmp_path):
    texts = make_rows(1, seed=3)["text"][:20]
    model.save(tmp_path / "model.textcls")
    loaded = textcls.Model.load(tmp_path / "model.textcls")
    assert loaded.classify(texts) == model.classify(texts)
    assert loaded.explain(texts[0]) == model.explain(texts[0]) != []
