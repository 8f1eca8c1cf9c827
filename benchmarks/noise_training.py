"""Macro-F1 of ``train`` for each ``audit.repair`` mode, with correct and with flipped labels.

    python -m benchmarks.noise_training [--unbalanced] DIRECTORY...

Scores are on test.parquet. A task without truth.parquet is taken to have only correct labels.
--unbalanced keeps 150, 40 and 10 seeds of the three largest classes of the test set.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import textcls_spark

UNBALANCED_CLASS_SIZES = 150, 40, 10


def make_unbalanced(seeds: pa.Table, test: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Restrict ``seeds`` and ``test`` to three classes. The rest stay in the pool as off-topic."""
    classes = [name for name, _ in Counter(test["label"].to_pylist()).most_common(3)]
    parts = [
        seeds.filter(pc.field("label") == name)[:size]
        for name, size in zip(classes, UNBALANCED_CLASS_SIZES, strict=True)
    ]
    return pa.concat_tables(parts), test.filter(pc.field("label").isin(classes))


def measure_task(directory: Path, unbalanced: bool = False) -> dict[str, float]:
    given, test = (pq.read_table(directory / f"{stem}.parquet") for stem in ("labeled", "test"))
    truth_path, pool = directory / "truth.parquet", directory / "unlabeled.parquet"
    clean = pq.read_table(truth_path) if truth_path.exists() else given
    if unbalanced:
        clean, test = make_unbalanced(clean, test)
    trials = {f"clean, {repair}": (clean, repair) for repair in ("off", "weigh")}
    if truth_path.exists() and not unbalanced:
        trials |= {f"flipped, {repair}": (given, repair) for repair in ("off", "weigh", "relabel")}

    def measure_macro_f1(seeds: pa.Table, repair: str) -> float:
        model = textcls_spark.train(seeds, pool, audit={"repair": repair})
        return 100 * textcls_spark.evaluate(model, test)["macro_f1"]

    return {name: measure_macro_f1(*trial) for name, trial in trials.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--unbalanced", action="store_true")
    args = parser.parse_args()
    results = []
    for directory in args.directories:
        results.append(measure_task(directory, args.unbalanced))
        print(directory.name, *(f"{name}: {f1:.1f}" for name, f1 in results[-1].items()), sep=" | ")
    means = (f"{name}: {np.mean([row[name] for row in results]):.1f}" for name in results[0])
    print("mean", *means, sep=" | ")


if __name__ == "__main__":
    main()
