import numpy as np
import pyarrow as pa
import pytest

import textcls_spark as textcls
from tests.support import make_synthetic_table, make_synthetic_texts
from textcls_spark.inference import predictor

# Repeated terms make raw counts differ from TF-IDF weights.
TEXTS = make_synthetic_texts(9, seed=5, signal=0.4, words_per_class=4)[0]


def train_model(method):
    source = make_synthetic_table(60, seed=2) if method == "tr-lsa" else None
    pool = make_synthetic_table(120, seed=1).drop_columns("label")
    return textcls.train(make_synthetic_table(30), pool, source, method=method)


def compute_logit_margin(model, counts, best, runner_up):
    [probabilities] = model.classifier.predict_probabilities(counts, model.vocabulary.idf)
    return np.log(probabilities[best]) - np.log(probabilities[runner_up])


def get_top_two_classes(model, text):
    return np.argsort(-model.score_texts(pa.array([text])).probabilities[0])[:2]


@pytest.mark.parametrize("method", ["maxent", "b-me", "b-me-beta"])
def test_explain_equals_logit_margin_change_on_term_removal(method):
    model = train_model(method)
    for text in TEXTS:
        top_two = get_top_two_classes(model, text)
        counts = model.analyzer.vectorize([text], model.vocabulary)
        terms = np.array([model.vocabulary.terms[column] for column in counts.indices])
        margin, changes = compute_logit_margin(model, counts, *top_two), {}
        for term in set(terms.tolist()):
            ablated = counts.copy()
            ablated.data[terms == term] = 0
            changes[term] = margin - compute_logit_margin(model, ablated, *top_two)

        explanation = dict(model.explain(text))
        assert explanation == pytest.approx({term: changes[term] for term in explanation}, abs=1e-4)
        largest = [change for change in sorted(changes.values(), reverse=True)[:5] if change > 0]
        assert list(explanation.values()) == pytest.approx(largest, abs=1e-4)


@pytest.mark.parametrize("method", ["auto", "tr-lsa"])
def test_contributions_sum_to_logit_margin_up_to_scale(method):
    model = train_model(method)
    classifier, idf = model.classifier, model.vocabulary.idf
    for text in TEXTS:
        counts = model.analyzer.vectorize([text], model.vocabulary)
        totals = classifier.compute_contributions(counts, idf).sum(axis=0)
        logits = np.log(classifier.predict_probabilities(counts, idf)[0])
        if method == "auto":
            logits /= classifier.inverse_temperature
        logits -= classifier.intercept[: len(model.classes)]
        expected, actual = logits - logits.mean(), totals - totals.mean()
        if method == "tr-lsa":
            expected, actual = expected / np.linalg.norm(expected), actual / np.linalg.norm(actual)
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_explain_returns_no_terms_for_unknown_words():
    assert train_model("maxent").explain("zzz") == []


def test_batch_size_does_not_change_scores_or_output(monkeypatch, tmp_path):
    model, table = train_model("maxent"), make_synthetic_table(10, seed=3)

    def compute_results(output_name):
        textcls.label(model, table, tmp_path / output_name)
        scores = model.score_texts(table["text"].combine_chunks())
        output = (tmp_path / output_name).read_bytes()
        return scores.probabilities.tolist(), output, textcls.evaluate(model, table)

    expected = compute_results("whole.jsonl")
    monkeypatch.setattr(predictor, "MAX_BATCH_CELLS", 9)
    assert model.rows_per_batch == 3
    assert compute_results("sliced.jsonl") == expected
