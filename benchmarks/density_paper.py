"""The experiment of Li et al. (2014): a linear SVM, with and without class-density pruning.

    python -m benchmarks.density_paper CORPUS.parquet CLASS...

Each draw takes 400 training and 200 test documents per class, or two thirds and one third of a
smaller class. The SVM uses the 2,000 terms of highest information gain.
"""

import argparse
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse
from scipy.special import xlogy
from sklearn.svm import LinearSVC

from benchmarks.noise import flag_with_textcls
from textcls_spark.engine.local import LocalCorpus
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.tfidf import compute_tfidf
from textcls_spark.text.vocabulary import build_vocabulary

TRAIN_ROWS_PER_CLASS, TEST_ROWS_PER_CLASS = 400, 200
TERM_COUNT = 2000
DRAW_COUNT = 5
PRUNERS: dict[str, dict] = {
    "interval": {"method": "density", "audit": {"limit": "interval"}},
    "deviation": {"method": "density"},
    "auto": {"method": "auto"},
}


def compute_information_gain(counts: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Return the information gain of term presence, ``(n_terms,)``, up to an affine transform."""
    one_hot = np.eye(labels.max() + 1)[labels]
    present = (counts > 0).T @ one_hot
    return sum(
        xlogy(table, table).sum(axis=1) - xlogy(table.sum(axis=1), table.sum(axis=1))
        for table in (present, one_hot.sum(axis=0) - present)
    )


def split_train_test(labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Return the training and the test row indices of a stratified split."""
    total = TRAIN_ROWS_PER_CLASS + TEST_ROWS_PER_CLASS
    by_class = [rng.permutation(np.flatnonzero(labels == k))[:total] for k in np.unique(labels)]
    splits = (np.split(rows, [len(rows) * TRAIN_ROWS_PER_CLASS // total]) for rows in by_class)
    return tuple(map(np.concatenate, zip(*splits, strict=True)))


def measure_draw(texts: np.ndarray, y_true: np.ndarray, flip_rate: float, seed: int) -> list[float]:
    """Return the unpruned accuracy, then each pruner's percentage flagged and accuracy gain."""
    rng, analyzer, class_count = np.random.default_rng(seed), Analyzer(), y_true.max() + 1
    train, test = split_train_test(y_true, rng)
    offsets = rng.integers(1, class_count, len(train)) * (rng.random(len(train)) < flip_rate)
    labels, train_texts = (y_true[train] + offsets) % class_count, texts[train].tolist()
    terms = analyzer.count_terms(train_texts)
    vocabulary = build_vocabulary([LocalCorpus.from_blocks([terms])], 10**6, 2, 0)
    train_counts = vocabulary.project_counts(terms)
    test_counts = analyzer.vectorize(texts[test].tolist(), vocabulary)

    def measure_accuracy(kept: np.ndarray) -> float:
        top = np.argsort(-compute_information_gain(train_counts[kept], labels[kept]))[:TERM_COUNT]
        X_train = compute_tfidf(train_counts[kept][:, top], vocabulary.idf[top])
        X_test = compute_tfidf(test_counts[:, top], vocabulary.idf[top])
        svm = LinearSVC(random_state=0).fit(X_train, labels[kept])
        return 100 * svm.score(X_test, y_true[test])

    results = [measure_accuracy(np.ones(len(labels), bool))]
    for settings in PRUNERS.values():
        flagged = flag_with_textcls(train_texts, labels.astype(str).tolist(), **settings)
        results += [100 * flagged.mean(), measure_accuracy(~flagged) - results[0]]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("classes", nargs="+")
    args = parser.parse_args()
    table = pq.read_table(args.corpus, filters=pc.field("label").isin(args.classes))
    texts = table["text"].to_numpy()
    _, y_true = np.unique(table["label"].to_pylist(), return_inverse=True)
    print("flips", "accuracy", *(f"{name}: % flagged, gain (sd)" for name in PRUNERS), sep=" | ")
    for flip_rate in (0, 0.2):
        draws = [measure_draw(texts, y_true, flip_rate, seed) for seed in range(DRAW_COUNT)]
        mean, std = np.mean(draws, axis=0), np.std(draws, axis=0, ddof=1)
        cells = (f"{mean[i]:.1f}, {mean[i + 1]:+.1f} ({std[i + 1]:.1f})" for i in (1, 3, 5))
        print(f"{flip_rate:.0%}", f"{mean[0]:.1f}", *cells, sep=" | ")


if __name__ == "__main__":
    main()
