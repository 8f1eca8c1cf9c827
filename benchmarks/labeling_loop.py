"""Simulate a person who labels what textcls asks for, with the labels of oracle.parquet.

python -m benchmarks.labeling_loop {suggest,estimate,precision,rare-topic} DIRECTORY...
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.metrics import average_precision_score

import textcls_spark as textcls
from benchmarks.quality import format_table
from textcls_spark.metrics.score_intervals import compute_wilson_interval
from textcls_spark.taxonomy import NO_CLASS

RESAMPLE_COUNT = 200


def read_table(directory: Path, stem: str) -> pa.Table:
    return pq.read_table(directory / f"{stem}.parquet")


def fill_labels(batch: pa.Table, oracle: pa.Table) -> pa.Table:
    labels = oracle["label"].take(pc.index_in(batch["id"], oracle["id"].combine_chunks()))
    return batch.set_column(2, "label", labels).select(["id", "text", "label", "selection"])


def draw_random_rows(oracle: pa.Table, row_count: int, seed: int) -> pa.Table:
    rows = oracle.take(np.random.default_rng(seed).permutation(len(oracle))[:row_count])
    return rows.append_column("selection", pa.repeat("random", row_count))


def measure_suggest(directory: Path, seed: int, settings: dict) -> dict[str, float]:
    """240 labels in five batches, against 240 random ones."""
    oracle, pool, test = (read_table(directory, stem) for stem in ("oracle", "unlabeled", "test"))
    labeled = fill_labels(textcls.suggest(pool, rows=60, seed=seed, **settings), oracle)
    model = textcls.train(labeled, pool, **settings)
    for _ in range(4):
        batch = textcls.suggest(pool, model, labeled, rows=45, **settings)
        labeled = pa.concat_tables([labeled, fill_labels(batch, oracle)])
        model = textcls.train(labeled, pool, **settings)
    baseline = textcls.train(draw_random_rows(oracle, 240, seed), pool, **settings)
    score, estimate = textcls.evaluate(model, test)["macro_f1"], model.record["estimate"]
    return {
        "macro-F1": score,
        "macro-F1 of random rows": textcls.evaluate(baseline, test)["macro_f1"],
        "error of the estimate": abs(estimate["macro_f1"] - score),
        "interval coverage": estimate["low"] <= score <= estimate["high"],
    }


def measure_estimate(directory: Path, seed: int, settings: dict) -> dict[str, float]:
    """The share of the largest class from 200 random rows, against their plain frequency."""
    oracle, pool = read_table(directory, "oracle"), read_table(directory, "unlabeled")
    model = textcls.train(read_table(directory, "labeled"), pool, **settings)
    [(name, count)] = Counter(oracle["label"].to_pylist()).most_common(1)
    share, rows = count / len(oracle), []
    for resample in range(RESAMPLE_COUNT):
        sample = draw_random_rows(oracle, 200, seed * RESAMPLE_COUNT + resample)
        figure = textcls.estimate(model, pool, sample)["class_shares"][name]
        plain = compute_wilson_interval(sample["label"].to_pylist().count(name) / 200, 200)
        errors = abs(figure["estimate"] - share), abs(plain.value - share)
        width = (figure["high"] - figure["low"]) / (plain.high - plain.low)
        rows.append([*errors, figure["low"] <= share <= figure["high"], width])
    names = "error", "error of the plain sample", "interval coverage", "relative width"
    return dict(zip(names, np.mean(rows, axis=0), strict=True))


def measure_precision(directory: Path, seed: int, settings: dict) -> dict[str, float]:
    """A target precision of 0.9 from 1,000 random rows."""
    labeled = draw_random_rows(read_table(directory, "oracle"), 1000, seed)
    model = textcls.train(labeled, read_table(directory, "unlabeled"), **settings)
    scores = textcls.evaluate(model, read_table(directory, "test"), target_precision=0.9)
    precisions = [row["precision"] for row in scores["per_class"].values() if row["recall"]]
    return {
        "classes promised": len(precisions) / len(model.classes),
        "lowest precision": min(precisions),
        "rows labeled": 1 - scores["abstained"],
    }


def measure_rare_topic(directory: Path, seed: int, settings: dict) -> dict[str, float]:
    """Average precision from the positives, and after five batches of 20, which count as known."""
    oracle, pool = read_table(directory, "oracle"), read_table(directory, "unlabeled")
    labeled = read_table(directory, "labeled")
    labeled = labeled.append_column("selection", pa.nulls(len(labeled), pa.string()))
    is_positive, precisions = np.array(oracle["label"]) != NO_CLASS, []
    for _ in range(6):
        model = textcls.train(labeled, pool, one_class=True, **settings)
        scores = model.score_texts(pool["text"].combine_chunks()).confidence
        is_known = np.array(pc.is_in(pool["id"], labeled["id"].combine_chunks()))
        precisions.append(
            average_precision_score(is_positive, np.where(is_known, 3.0 * is_positive - 1, scores))
        )
        batch = textcls.suggest(pool, model, labeled, rows=20, class_name=model.classes[0])
        labeled = pa.concat_tables([labeled, fill_labels(batch, oracle)])
    return {"average precision": precisions[0], "after 100 labels": precisions[-1]}


MEASUREMENTS = {
    "suggest": measure_suggest,
    "estimate": measure_estimate,
    "precision": measure_precision,
    "rare-topic": measure_rare_topic,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=MEASUREMENTS)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--encoder")
    args = parser.parse_args()
    results = {}
    for directory in args.directories:
        draw = int(directory.name.rpartition("-")[2])
        metrics = MEASUREMENTS[args.measurement](directory, draw, {"encoder": args.encoder})
        results[str(directory)] = {name: 100 * value for name, value in metrics.items()}
    print(format_table(results))


if __name__ == "__main__":
    main()
