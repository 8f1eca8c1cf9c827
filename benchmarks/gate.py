"""The gate's refusal rate for good and bad candidates, and the macro-F1 cost of its holdout.

    python -m benchmarks.gate DIRECTORY...

A first nightly run trains on one half of the pool, and each second run on the other half. The gate
never sees test.parquet, which only measures each model afterwards.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import textcls_spark


def make_label_scenarios(labels: pd.Series) -> dict:
    first, second = labels.value_counts().sort_index().nlargest(2).index
    return {
        "unchanged": labels,
        "shuffled": labels.sample(frac=1, random_state=0).to_numpy(),
        "swapped": labels.replace({first: second, second: first}),
    }


def run_job(directory: Path, labeled: pd.DataFrame, pool: pd.DataFrame):
    """Run the nightly job in ``directory``, and return its report and its candidate model."""
    directory.mkdir(exist_ok=True)
    labeled_path, pool_path = directory / "labeled.parquet", directory / "unlabeled.parquet"
    labeled.to_parquet(labeled_path)
    pool.to_parquet(pool_path)
    registry, model_path = directory / "registry", directory / "candidate.textcls"
    report = textcls_spark.nightly(registry, labeled=labeled_path, unlabeled=pool_path)
    textcls_spark.export_model(registry, model_path, report["version"], overwrite=True)
    return report, textcls_spark.Model.load(model_path)


def measure_task(directory: Path, scratch: Path) -> Iterator[dict]:
    stems = "labeled", "unlabeled", "test"
    labeled, pool, test = (pd.read_parquet(directory / f"{stem}.parquet") for stem in stems)

    def measure_macro_f1(model) -> float:
        return 100 * textcls_spark.evaluate(model, test)["macro_f1"]

    report, model = run_job(scratch / "first", labeled, pool[::2])
    first_f1, holdout_rows = measure_macro_f1(model), report["gate"]["rows"]
    holdout_cost = 0.0
    if holdout_rows:
        holdout_cost = measure_macro_f1(textcls_spark.train(labeled, pool[::2])) - first_f1
    for scenario, labels in make_label_scenarios(labeled["label"]).items():
        shutil.copytree(scratch / "first", scratch / scenario)
        report, model = run_job(scratch / scenario, labeled.assign(label=labels), pool[1::2])
        checks = report["gate"]["checks"]
        yield {
            "task": directory.name,
            "holdout rows": holdout_rows,
            "holdout cost": holdout_cost,
            "labels": scenario,
            "outcome": report["verdict"]["outcome"],
            "changed": report["gate"]["rivals"][0]["changed"],
            "test gain": measure_macro_f1(model) - first_f1,
            "failed": ", ".join(check["name"] for check in checks if check["passed"] is False),
        }


def main() -> None:
    rows: list[dict] = []
    for directory in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            rows += measure_task(directory, Path(scratch))
    table = pd.DataFrame(rows)
    print(table.round(2).to_string(index=False))
    print(pd.crosstab(table["labels"], table["outcome"]))
    print(f"Mean cost of the holdout: {table['holdout cost'].mean():.2f} macro-F1")


if __name__ == "__main__":
    main()
