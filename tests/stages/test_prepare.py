from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

import textcls_spark as textcls
from tests.support import make_synthetic_texts
from textcls_spark.config import load_config
from textcls_spark.inference.serialization import serialize_model
from textcls_spark.io.schema import STANDARD_SCHEMA
from textcls_spark.stages.context import RunContext
from textcls_spark.stages.prepare import prepare_training_data
from textcls_spark.stages.train import hold_out_test_rows
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.hashing import hash_texts

SEEDS, LABELS = make_synthetic_texts(30, seed=1)
POOL, _ = make_synthetic_texts(400, seed=2)
TEST, _ = make_synthetic_texts(300, seed=3)
MENU = " ".join(f"menu{index}" for index in range(30))


def edit_texts(texts):
    edits = "{} ", "{} via wire", "{} issue 4821"
    return [edits[index % 3].format(text) for index, text in enumerate(texts)]


def make_rows(texts, labels=None, **values):
    pairs = zip(texts, labels or [None] * len(texts), strict=True)
    return [{"text": text, "label": label, "verified": False, **values} for text, label in pairs]


@contextmanager
def prepare_rows(engine, labeled, pool, test=None, source=None, block_count=3):
    def parallelize_rows(rows):
        blocks = (rows[start::block_count] for start in range(block_count))
        return engine.parallelize([pa.RecordBatch.from_pylist(b, STANDARD_SCHEMA) for b in blocks])

    context = RunContext(load_config())
    context.engine = engine
    held_out = hold_out_test_rows(context, parallelize_rows(make_rows(test))) if test else None
    inputs = (rows and parallelize_rows(rows) for rows in (labeled, make_rows(pool), source))
    with prepare_training_data(context, *inputs, held_out) as prepared:
        yield prepared


def get_keys(texts):
    return sorted(hash_texts(texts, load_config().seed).tolist())


def test_each_group_counts_once_and_never_straddles_the_test_set(engine):
    labeled = [
        *make_rows(SEEDS, LABELS),
        *make_rows(edit_texts(SEEDS[:6]), LABELS[:6], verified=True),
        *make_rows([SEEDS[6].upper() + "!"], ["c1"]),
        *make_rows(edit_texts(TEST[:2]), ["c0", "only in test"]),
    ]
    source_texts, source_labels = make_synthetic_texts(9, seed=4)
    source = make_rows(source_texts + SEEDS[9:10], source_labels + LABELS[9:10])
    spam = [f"cheap loans approved today without any collateral call {n}" for n in range(10, 18)]
    errors = ["access denied"] * 20
    copies = edit_texts(POOL[:50] + SEEDS[:4] + source_texts[:1] + TEST[:3])
    pool = POOL + spam + errors + copies

    with prepare_rows(engine, labeled, pool, TEST, source) as prepared:
        data, rows = prepared.training_data, prepared.input_rows
    assert data.classes == ("c0", "c1", "c2")
    assert data.seeds.keys.tolist() == get_keys([*SEEDS, SEEDS[6]])
    assert sorted(data.seeds.keys[data.seeds.verified].tolist()) == get_keys(SEEDS[:6])
    assert data.source.sample.keys.tolist() == get_keys(source_texts)
    assert len(data.sample) == len(POOL) + 2
    assert set(get_keys(POOL)) < set(data.sample.keys.tolist())
    assert data.vocabulary.document_count == 30 + 9 + len(POOL) + 2
    assert data.large_groups.sizes.tolist() == [20, 8]
    assert np.diff(data.large_groups.representatives.counts.indptr).min() >= 2
    assert {role: (r["near_duplicates"], r["empty_or_set_aside"]) for role, r in rows.items()} == {
        "labeled": (6, 2),
        "source": (1, 0),
        "unlabeled": (7 + 55, 3),
    }
    assert prepared.set_aside["near_duplicates"]["held_out_rows"] == 5


def test_boilerplate_is_independent_of_partitioning(engine):
    pages = [f"{MENU} {text}" for text in POOL]
    with prepare_rows(engine, make_rows(SEEDS, LABELS), pages[::-1], block_count=5) as prepared:
        model = train_model(pool=pages, method="maxent")
        assert prepared.analyzer == model.analyzer
        assert prepared.set_aside["boilerplate"] == model.record["boilerplate"]
    assert model.record["boilerplate"]["text_shares"] == {"unlabeled": 1}


def train_model(seeds=SEEDS, labels=LABELS, pool=POOL, **settings):
    unlabeled = pa.table({"text": pool}) if pool else None
    return textcls.train(pa.table({"text": seeds, "label": labels}), unlabeled, **settings)


@pytest.fixture(scope="module")
def clean_labels():
    return np.array(train_model().predict(TEST))


def test_repeated_seeds_and_pool_rows_change_no_label(clean_labels):
    model = train_model(
        SEEDS + edit_texts(SEEDS[:10]), LABELS + LABELS[:10], POOL + edit_texts(POOL[:100] * 2)
    )
    assert model.predict(TEST) == clean_labels.tolist()


def test_boilerplate_changes_few_labels(clean_labels, tmp_path):
    train_model(pool=[f"{MENU} {text}" for text in POOL]).save(tmp_path / "model")
    model = textcls.Model.load(tmp_path / "model")
    pages = [f"{MENU} {text}" for text in TEST]
    assert model.classify(pages) == model.classify(TEST)
    assert np.mean(model.predict(pages) == clean_labels) >= 0.97


@pytest.mark.parametrize("pool", [POOL, None])
def test_terms_of_one_text_are_not_stored_readably(pool):
    secret = f"{SEEDS[0]} swordfish 13812345678"
    model = train_model([secret, f"{secret} ", *SEEDS[1:]], ["c1", *LABELS], pool)
    stored = serialize_model(model)
    assert b"swordfish" not in stored
    assert b"13812345678" not in stored
    assert Analyzer().vectorize(["13812345678"], model.vocabulary).nnz == 0
    assert Analyzer().vectorize(["swordfish"], model.vocabulary).nnz == (pool is None)
    assert all(entry["term"] for terms in model.record["top_terms"].values() for entry in terms)


def test_tiny_training_set_predicts_and_explains():
    model = train_model(["好", "差"], ["positive", "negative"], None)
    assert model.predict(["好", "差"]) == ["positive", "negative"]
    assert [term for term, _ in model.explain("好")] == ["好"]
