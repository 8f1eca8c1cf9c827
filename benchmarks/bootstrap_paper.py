"""The experiment of Chen et al. (2005): ME, B-ME and B-ME-β, by seed count and β.

    python -m benchmarks.bootstrap_paper DIRECTORY...

Trains on the first rows of each class of labeled.parquet, and prints macro-F1 on test.parquet.
"""

import sys
from pathlib import Path

import pandas as pd

import textcls_spark

SEEDS_PER_CLASS = 10, 30, 100
METHODS: dict[str, dict] = {
    "ME": {"method": "maxent"},
    "B-ME": {"method": "b-me"},
    **{
        f"β = {beta}": {"method": "b-me-beta", "bootstrap": {"beta": beta}}
        for beta in (0.5, 0.2, 0.05)
    },
    "auto": {},
}


def measure_macro_f1(directory: Path, seeds_per_class: int, settings: dict) -> float:
    seeds = pd.read_parquet(directory / "labeled.parquet").groupby("label").head(seeds_per_class)
    model = textcls_spark.train(seeds, directory / "unlabeled.parquet", **settings)
    return 100 * textcls_spark.evaluate(model, directory / "test.parquet")["macro_f1"]


def main() -> None:
    print("task", "seeds", *METHODS, sep=" | ")
    for directory in map(Path, sys.argv[1:]):
        for count in SEEDS_PER_CLASS:
            scores = (measure_macro_f1(directory, count, each) for each in METHODS.values())
            cells = (f"{score:.1f}" for score in scores)
            print(directory.name, count, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
