"""Domain adaptation by textcls, against source-only classifiers and TrAdaBoost.

    python -m benchmarks.transfer DIRECTORY...

A directory has source.parquet, unlabeled.parquet, test.parquet and optionally labeled.parquet.
Metrics are percentages, averaged over the directories. All but accuracy are macro averages.
"""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import textcls_spark
from benchmarks.baselines import make_tfidf_vectorizer, tokenize
from benchmarks.tasks import read_column

BOOSTING_ROUNDS = 20

MethodScores = tuple[str, np.ndarray]  # name, and (n_test_rows, n_classes) in sorted class order


def measure_task(directory: Path) -> dict[str, dict[str, float]]:
    results = *score_with_baselines(directory), *score_with_textcls(directory)
    return {method: compute_metrics(directory, scores) for method, scores in results}


def score_with_textcls(directory: Path) -> Iterator[MethodScores]:
    labeled = directory / "labeled.parquet" if read_column(directory, "labeled") else None
    for method in ("tr-lsa" if labeled else "tca", "auto"):
        model = textcls_spark.train(
            labeled, directory / "unlabeled.parquet", directory / "source.parquet", method=method
        )
        yield method, model.score_texts(pa.array(read_column(directory, "test"))).probabilities


def score_with_baselines(directory: Path) -> Iterator[MethodScores]:
    source, seeds, test = (read_column(directory, stem) for stem in ("source", "labeled", "test"))
    labels = read_column(directory, "source", "label")
    texts = source + seeds + read_column(directory, "unlabeled")
    bigrams = TfidfVectorizer(analyzer=tokenize_with_bigrams, min_df=2, sublinear_tf=True).fit(
        texts
    )
    logistic = LogisticRegression(C=10, max_iter=200).fit(bigrams.transform(source), labels)
    yield "logistic regression", logistic.predict_proba(bigrams.transform(test))

    tfidf = make_tfidf_vectorizer().fit(texts)
    X, X_test = tfidf.transform(source), tfidf.transform(test)

    margins = LinearSVC().fit(X, labels).decision_function(X_test)
    yield "SVM", margins if margins.ndim == 2 else np.column_stack([-margins, margins])
    yield "kNN", KNeighborsClassifier(15, metric="cosine").fit(X, labels).predict_proba(X_test)
    counter = CountVectorizer(analyzer=tokenize, vocabulary=tfidf.vocabulary_)
    naive_bayes = MultinomialNB().fit(counter.transform(source), labels)
    yield "naive Bayes", naive_bayes.predict_proba(counter.transform(test))
    if seeds:
        X_pooled = sparse.vstack([X, tfidf.transform(seeds)], format="csr")
        _, y = np.unique(labels + read_column(directory, "labeled", "label"), return_inverse=True)
        yield "TrAdaBoost", score_with_tradaboost(X_pooled, y, len(source), X_test)


def tokenize_with_bigrams(text: str) -> list[str]:
    words = tokenize(text)
    return words + [" ".join(pair) for pair in pairwise(words)]


def score_with_tradaboost(X, y: np.ndarray, source_count: int, X_test) -> np.ndarray:
    """Run TrAdaBoost, and return the weighted votes of the last half of its rounds.

    The first ``source_count`` rows of ``X`` are the source, and lose weight when misclassified.
    Classes are rebalanced in each round; without that, accuracy is near chance.
    """
    is_source, class_count = np.arange(len(y)) < source_count, y.max() + 1
    weights = np.where(is_source, 1 / source_count, 1 / (len(y) - source_count))
    source_decay = 1 / (1 + np.sqrt(2 * np.log(source_count) / BOOSTING_ROUNDS))
    votes = np.zeros((X_test.shape[0], class_count))
    for round_index in range(BOOSTING_ROUNDS):
        weights /= class_count * np.bincount(y, weights)[y]
        model = LogisticRegression(C=3000, max_iter=200).fit(X, y, sample_weight=weights)
        is_error = model.predict(X) != y
        error = np.average(is_error[~is_source], weights=weights[~is_source]).clip(0.001, 0.499)
        odds = (1 - error) / error
        weights[is_error] *= np.where(is_source[is_error], source_decay, odds)
        if round_index >= BOOSTING_ROUNDS // 2:
            votes += np.log(odds) * model.predict_proba(X_test)
    return votes


def compute_metrics(directory: Path, scores: np.ndarray) -> dict[str, float]:
    source_labels, seed_labels, test_labels = (
        read_column(directory, stem, "label") for stem in ("source", "labeled", "test")
    )
    classes = np.unique(source_labels + seed_labels)
    y_true, y_pred = np.array(test_labels), classes[scores.argmax(axis=1)]
    precision, recall, f1, _ = precision_recall_fscore_support(
        y_true, y_pred, average="macro", zero_division=0
    )
    aucs = [roc_auc_score(y_true == name, scores[:, k]) for k, name in enumerate(classes)]
    values = np.mean(y_true == y_pred), precision, recall, f1, np.mean(aucs)
    names = "accuracy", "precision", "recall", "F1", "AUC"
    return {name: 100 * float(value) for name, value in zip(names, values, strict=True)}


def main() -> None:
    tables = [pd.DataFrame(measure_task(Path(directory))).T for directory in sys.argv[1:]]
    print(pd.concat(tables).groupby(level=0, sort=False).mean().round(1))


if __name__ == "__main__":
    main()
