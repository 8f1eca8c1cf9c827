"""Label-noise detection by ``textcls audit`` and by cleanlab; run it through benchmarks.quality.

A task directory has labeled.parquet with some labels flipped, truth.parquet with the correct labels
of the same rows, and unlabeled.parquet.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.tasks import read_column

# Other imports are local: benchmarks.speed times the import of this module as part of the baseline,
# and benchmarks.noise_scale measures the memory of a process that imports it.


def flag_with_cleanlab(texts: list[str], labels: list[str]) -> np.ndarray:
    """Return cleanlab's mask of label issues, from five-fold logistic regression on TF-IDF."""
    from cleanlab.filter import find_label_issues
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    from benchmarks.baselines import make_tfidf_vectorizer

    _, y, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # cleanlab detects best with C = 30, 10 and 3 at 20, 100 and 400 rows per class.
    C = 30 if class_sizes.mean() < 45 else 10 if class_sizes.mean() < 200 else 3
    probabilities = cross_val_predict(
        LogisticRegression(C=C, max_iter=200),
        make_tfidf_vectorizer().fit_transform(texts),
        y,
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        method="predict_proba",
    )
    return find_label_issues(y, probabilities, n_jobs=1)


def run_cleanlab_pipeline(labeled: Path, output: Path) -> None:
    """Run the file-to-file baseline for ``textcls audit``."""
    table = pq.read_table(labeled)
    flagged = flag_with_cleanlab(table["text"].to_pylist(), table["label"].to_pylist())
    pq.write_table(table.append_column("flagged", pa.array(flagged)), output)


def flag_with_textcls(
    texts: list[str], labels: list[str], pool: Path | None = None, method: str = "auto", **settings
) -> np.ndarray:
    """Return the ``flagged`` column of ``textcls audit``, in the order of ``texts``."""
    import textcls_spark

    rows = pa.table({"id": np.arange(len(texts)), "text": texts, "label": labels})
    audited = textcls_spark.audit(rows, pool, method, **settings)
    return audited.sort_by("id")["flagged"].to_numpy()


def add_pair_noise(texts: list[str], true_labels: list[str], flipped: np.ndarray) -> list[str]:
    """Move each ``flipped`` row to the class with the nearest centroid, to mimic human errors."""
    from benchmarks.baselines import make_tfidf_vectorizer

    classes, y = np.unique(true_labels, return_inverse=True)
    centroids = np.eye(len(classes))[y].T @ make_tfidf_vectorizer().fit(texts).transform(texts)
    centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
    nearest = (centroids @ centroids.T - 2 * np.eye(len(classes))).argmax(axis=1)
    return classes[np.where(flipped, nearest[y], y)].tolist()


def add_off_topic_noise(true_labels: list[str]) -> list[str]:
    """Remove the class of median size, and assign its rows round-robin to the other classes."""
    classes, y, class_sizes = np.unique(true_labels, return_inverse=True, return_counts=True)
    removed = np.argsort(class_sizes, kind="stable")[len(classes) // 2]
    reassigned = np.resize(np.delete(classes, removed), len(y))[np.cumsum(y == removed) - 1]
    return np.where(y == removed, reassigned, true_labels).tolist()


def make_noise_scenarios(directory: Path) -> dict[str, list[str]]:
    given_labels = read_column(directory, "labeled", "label")
    true_labels = read_column(directory, "truth", "label")
    scenarios = {"uniform": given_labels, "clean": true_labels}
    if len(set(true_labels)) > 2:
        texts, flipped = read_column(directory, "labeled"), np.not_equal(given_labels, true_labels)
        scenarios["pair"] = add_pair_noise(texts, true_labels, flipped)
        scenarios["off-topic"] = add_off_topic_noise(true_labels)
    return scenarios


def score_detection(flagged: np.ndarray, mislabeled: np.ndarray) -> float:
    """Return F1 in percent; or, if no row is ``mislabeled``, the percentage flagged."""
    if not mislabeled.any():
        return float(100 * flagged.mean())
    return float(200 * (flagged & mislabeled).sum() / (flagged.sum() + mislabeled.sum()))


def measure_task(directory: Path) -> dict[str, float]:
    texts, true_labels = read_column(directory, "labeled"), read_column(directory, "truth", "label")
    metrics = {}
    for scenario, labels in make_noise_scenarios(directory).items():
        mislabeled = np.not_equal(labels, true_labels)
        name = f"{scenario} F1" if mislabeled.any() else f"{scenario} % flagged"
        flagged = flag_with_textcls(texts, labels, directory / "unlabeled.parquet")
        metrics[name] = score_detection(flagged, mislabeled)
        flagged = flag_with_cleanlab(texts, labels)
        metrics[f"{name}, cleanlab"] = score_detection(flagged, mislabeled)
    return metrics
