"""A simulated month of nightly runs, with drift, growing labels, a renamed class and bad days.

python -m benchmarks.month CORPUS.parquet OTHER.parquet [--rows N] [--directory KEEP]

Each night is a random draw from CORPUS, so a text may recur on another night. OTHER supplies the
off-topic text. The job never sees the test rows that measure each serving model.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import textcls_spark

BAD_DAYS = {6: "off-topic", 12: "captcha", 18: "short"}
SURGE_DAY, RENAME_DAY, DRIFT_START_DAY = 9, 15, 23
FIRST_LABELS_PER_CLASS, DAILY_LABELS, TEST_ROWS = 13, 10, 1500
CAPTCHA = "Please confirm that you are not a robot to view this page. Request {}"


def draw_day(day: int, pool: pd.DataFrame, other: pd.Series, row_count: int) -> pd.Series:
    first_class, second_class = pool["label"].value_counts().index[:2]
    drift = 1 + 0.1 * max(day - DRIFT_START_DAY, 0)
    weights = np.where(pool["label"] == first_class, drift, 1)
    weights *= np.where((pool["label"] == second_class) & (day == SURGE_DAY), 8, 1)
    probabilities = weights / weights.sum()
    indices = np.random.default_rng(day).choice(len(pool), row_count, False, probabilities)
    texts = pool["text"].iloc[indices].sample(frac=1, random_state=day)
    match BAD_DAYS.get(day):
        case "off-topic":
            return pd.concat([texts[::2], other[: row_count // 2]])
        case "captcha":
            pages = pd.Series([CAPTCHA.format(10**6 + n) for n in range(row_count * 8 // 100)])
            return pd.concat([texts[len(pages) :], pages])
        case "short":
            return texts[: row_count * 15 // 100]
    return texts


def simulate_month(
    corpus: pd.DataFrame, other: pd.Series, row_count: int, directory: Path, language: str
) -> Iterator[dict]:
    test, corpus = corpus[:TEST_ROWS], corpus[TEST_ROWS:]
    first_labels = corpus.groupby("label").head(FIRST_LABELS_PER_CLASS)
    corpus = corpus.drop(first_labels.index)
    later_labels, pool = corpus[: 30 * DAILY_LABELS], corpus[30 * DAILY_LABELS :]
    renames, registry = {pool["label"].value_counts().index[-1]: "renamed"}, directory / "registry"
    classes = {
        renames.get(name, name): {"aliases": [name]} if name in renames else {}
        for name in pool["label"].unique()
    }
    for day in range(1, 31):
        labeled = pd.concat([first_labels, later_labels[: (day - 1) * DAILY_LABELS]])
        names = {"label": renames if day >= RENAME_DAY else {}}
        labeled.replace(names).to_parquet(directory / "labeled.parquet", index=False)
        texts = draw_day(day, pool, other, row_count)
        pd.DataFrame({"text": texts}).to_parquet(directory / "day.parquet", index=False)
        output = directory / f"output-{day}"
        report = textcls_spark.nightly(
            registry,
            labeled=directory / "labeled.parquet",
            unlabeled=directory / "day.parquet",
            output=output,
            classes=classes if day >= RENAME_DAY else None,
            report_language=language,
            nightly={"date": f"2026-03-{day:02}", "promote": True},
        )
        verdict, interval = report["verdict"], report["trend"][-1]["interval"] or {}
        yield {
            "day": day,
            "kind": BAD_DAYS.get(day, "rename" if day == RENAME_DAY else "good"),
            "outcome": verdict["outcome"],
            "published": output.exists(),
            "low": interval.get("low"),
            "high": interval.get("high"),
            "test": textcls_spark.evaluate(registry, test.replace(names))["macro_f1"],
            "messages": " ".join(verdict["reasons"] + verdict["warnings"]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus")
    parser.add_argument("other")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--language", default="en")
    parser.add_argument("--directory", type=Path)
    arguments = parser.parse_args()
    corpus = pd.read_parquet(arguments.corpus, columns=["text", "label"])
    other = pd.read_parquet(arguments.other)["text"]
    with tempfile.TemporaryDirectory() as scratch:
        directory = arguments.directory or Path(scratch)
        directory.mkdir(exist_ok=True)
        nights = pd.DataFrame(
            simulate_month(corpus, other, arguments.rows, directory, arguments.language)
        )
    print(nights.round(2).to_csv(sep="\t", index=False))
    print(nights.groupby(["kind", "outcome", "published"]).size())
    promoted = nights[nights["outcome"] == "promoted"]
    is_covered = promoted["test"].between(promoted["low"], promoted["high"])
    print(
        f"The gate's interval has the test score on {is_covered.sum()} of {len(promoted)} nights."
    )


if __name__ == "__main__":
    main()
