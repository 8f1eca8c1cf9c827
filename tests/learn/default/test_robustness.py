"""Properties of training on seeds and pools that are not clean random samples."""

import numpy as np
import pytest

import textcls_spark as textcls

WORDS = ["".join(word) for word in np.random.default_rng(0).choice([*"abcdefghik"], (1500, 7))]


def make_rows(row_count, seed, length=40, signal=0.25):
    """Class k draws a share ``signal`` of its words from the k-th hundred."""
    rng, labels = np.random.default_rng(seed), np.arange(row_count) % 4
    shape = row_count, length
    specific = 100 * labels[:, None] + rng.integers(100, size=shape)
    indices = np.where(rng.random(shape) < signal, specific, rng.integers(len(WORDS), size=shape))
    texts = [" ".join(WORDS[index] for index in row) for row in indices]
    return {"text": texts, "label": [f"c{label}" for label in labels]}


def repeat_rows(rows, seed):
    """Append a third of the rows again, with a trivial change to each text."""
    rng, row_count = np.random.default_rng(seed), len(rows["text"])
    indices = rng.choice(row_count, row_count // 3, replace=False)
    repeated = {name: values + [values[i] for i in indices] for name, values in rows.items()}
    repeated["text"][row_count:] = [
        rows["text"][index] + rng.choice([" ", "!", " (repost)"]) for index in indices
    ]
    return repeated


SEEDS, POOL, TEST = make_rows(40, 1), {"text": make_rows(800, 2)["text"]}, make_rows(400, 3)


@pytest.fixture(scope="module")
def model():
    return textcls.train(SEEDS, POOL)


def compute_agreement(model, labels):
    return np.mean(np.array(model.predict(TEST["text"])) == labels)


@pytest.mark.parametrize("seed", range(2))
def test_repeated_rows_leave_labels_unchanged(model, seed):
    expected = model.predict(TEST["text"])
    assert compute_agreement(textcls.train(repeat_rows(SEEDS, seed), POOL), expected) > 0.98
    assert compute_agreement(textcls.train(SEEDS, repeat_rows(POOL, seed)), expected) > 0.98


@pytest.mark.parametrize("options", [{"length": 400}, {"signal": 0.8}], ids=["long", "easy"])
def test_biased_seeds_withhold_estimate_and_label_the_pool(options):
    model = textcls.train(make_rows(40, 1, **options), POOL)
    assert model.record["off_topic_share"] == 0
    assert compute_agreement(model, TEST["label"]) > 0.95
    assert model.record["selection_bias"]
    assert model.record["estimate"] is None


def test_random_seeds_have_estimate(model):
    assert not model.record.get("selection_bias")
    estimate = model.record["estimate"]
    assert estimate["low"] < estimate["macro_f1"] < estimate["high"]


def test_pool_rows_and_new_rows_have_equal_mean_confidence():
    pool, new = make_rows(800, 2, signal=0.12)["text"], make_rows(800, 3, signal=0.12)["text"]
    model = textcls.train(make_rows(120, 1, signal=0.12), {"text": pool})
    means = [np.mean([row.confidence for row in model.classify(texts)]) for texts in (pool, new)]
    assert means[0] == pytest.approx(means[1], abs=0.05)


def test_unusable_test_set_does_not_lose_unsaved_model(caplog):
    model = textcls.train(SEEDS, POOL, test={"text": TEST["text"][:2], "label": ["", ""]})
    assert model.test_scores is None
    assert "The test set was not scored" in caplog.text
