import subprocess
import sys

import numpy as np
import pytest

import textcls_spark as textcls
from tests.encoder_support import save_tiny_encoder
from tests.support import compute_table_accuracy, make_synthetic_table
from textcls_spark import InputError
from textcls_spark.stages.encoder import load_encoder
from textcls_spark.storage.storage import Storage

POOL, TEST = (
    make_synthetic_table(450, seed=1).drop_columns("label"),
    make_synthetic_table(150, seed=2),
)
NAMES = {f"c{k}": {"description": f"topic{k}"} for k in range(3)}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


def test_names_that_no_text_has_suffice_and_the_model_needs_no_encoder(encoder, tmp_path):
    model = textcls.train(None, POOL, classes=NAMES, encoder=encoder, output=tmp_path / "m")
    assert compute_table_accuracy(model, TEST) > 0.95
    script = (
        "import sys; sys.modules['model2vec'] = None; from textcls_spark import Model; "
        "print(*Model.load(sys.argv[1]).predict(['c1w1 c1w2']))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], text=True) == "c1\n"
    )


def test_the_encoder_explains_terms_of_one_text_without_storing_them(encoder):
    options = {"word_count": 3, "signal": 0.6}
    seeds, pool, test = (make_synthetic_table(n, seed=n, **options) for n in (9, 120, 300))
    plain, embedded = (textcls.train(seeds, pool, encoder=name) for name in (None, encoder))
    assert compute_table_accuracy(embedded, test) > compute_table_accuracy(plain, test) + 0.15
    is_redacted = np.array([not term for term in embedded.vocabulary.terms])
    assert is_redacted.any()
    assert (is_redacted == (embedded.vocabulary.document_frequency < 2)).all()


@pytest.mark.spark
def test_spark_agrees_with_the_in_process_engine(encoder, spark):
    local, distributed = (
        textcls.train(None, POOL, classes=NAMES, encoder=encoder, master=master)
        for master in (None, "local[2]")
    )
    assert local.predict(TEST["text"]) == distributed.predict(TEST["text"])


def test_each_failure_to_load_names_its_fix(encoder, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="does not exist: give a Model2Vec directory"):
        load_encoder(str(tmp_path / "absent"), Storage())
    with pytest.raises(InputError, match=r"lacks config\.json"):
        load_encoder(str(tmp_path), Storage())

    def refuse_connection(*arguments, **options):
        raise ConnectionError("no route\nto the hub")

    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse_connection)
    with pytest.raises(InputError, match=r"\(no route\).*give its directory"):
        load_encoder("owner/name", Storage())
    monkeypatch.setitem(sys.modules, "model2vec", None)
    with pytest.raises(InputError, match="needs the encoder extra"):
        load_encoder(encoder, Storage())


@pytest.mark.hub
def test_the_recommended_model_loads_by_name():
    encoder = load_encoder("minishlab/potion-multilingual-128M", Storage())
    football, sports, stocks = encoder.embed_phrases(["football", "体育", "股票"])
    assert football @ sports > football @ stocks
