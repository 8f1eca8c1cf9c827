"""Time the pandas, scikit-learn, SQL and Spark Connect calls on a small and a large input.

    python -m benchmarks.python_calls LABELED.parquet {in-process,classic,connect} [--copies N]

The file has ``text`` and ``label`` columns, and its first rows are the seeds. The small input is
100 rows, and the large one is N copies of the file. Each figure is the minimum of interleaved runs:
wall seconds, then CPU seconds of this process and its descendants.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import psutil

import textcls_spark as textcls
from benchmarks.speed import time_call

SEED_COUNT, SMALL_ROW_COUNT, FILE_COUNT = 200, 100, 4
Workloads = dict[str, Callable[[], object]]


def build_local_workloads(model: textcls.Model, seeds: pd.DataFrame, path: Path) -> Workloads:
    from textcls_spark.sklearn import TextClassifier

    frame, estimator = pd.read_parquet(path), TextClassifier().fit(seeds["text"], seeds["label"])
    return {
        "predict": partial(model.predict, frame["text"]),
        "predict_proba": partial(model.predict_proba, frame["text"]),
        "pandas transform": partial(model.transform, frame),
        "estimator fit": partial(
            TextClassifier().fit, seeds["text"], seeds["label"], frame["text"]
        ),
        "estimator predict": partial(estimator.predict, frame["text"]),
        "display": model._repr_html_,
    }


def build_spark_workloads(
    spark, is_connect: bool, model: textcls.Model, seeds: pd.DataFrame, path: Path
) -> Workloads:
    model.register(spark, "classify")
    frame, output = spark.read.parquet(str(path)), path.with_suffix(".labels")
    label = partial(textcls.label, model, overwrite=True)

    def write_frame(result) -> None:
        result.write.parquet(str(path.with_suffix(".frame")), mode="overwrite")

    workloads: Workloads = {
        "SQL function": lambda: write_frame(
            frame.selectExpr("id", "classify(text) AS result").select("id", "result.*")
        ),
        "transform": lambda: write_frame(model.transform(frame).drop("text")),
    }
    if is_connect:
        return workloads | {
            "label to a table": partial(label, frame, f"table:{path.name}"),
            "train": partial(textcls.train, seeds, frame, in_process_megabytes=16),
        }
    return workloads | {
        "label a DataFrame": partial(label, frame, output),
        "label files": partial(label, path, output, in_process_megabytes=0),
    }


def get_cpu_seconds() -> float:
    process = psutil.Process()
    return sum(sum(item.cpu_times()[:4]) for item in [process, *process.children(recursive=True)])


def measure_call(call: Callable[[], object]) -> tuple[float, float]:
    start = get_cpu_seconds()
    return time_call(call), get_cpu_seconds() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("labeled", type=Path)
    parser.add_argument("engine", choices=["in-process", "classic", "connect"])
    parser.add_argument("--copies", type=int, default=4)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    rows = pd.read_parquet(args.labeled, columns=["text", "label"])
    seeds = rows[:SEED_COUNT]
    model = textcls.train(seeds, rows["text"][:2000])
    inputs = {"small": rows[:SMALL_ROW_COUNT], "large": pd.concat([rows] * args.copies)}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        build_workloads = build_local_workloads
        if args.engine == "classic":
            from textcls_spark.engine.session import start_session

            build_workloads = partial(build_spark_workloads, start_session("local[2]"), False)
        elif args.engine == "connect":
            from tests.connect_server import open_connect_session

            spark = stack.enter_context(open_connect_session(scratch))
            build_workloads = partial(build_spark_workloads, spark, True)
        for size, frame in inputs.items():
            (scratch / size).mkdir()
            frame = frame[["text"]].assign(id=range(len(frame)))
            for index in range(FILE_COUNT):
                frame[index::FILE_COUNT].to_parquet(
                    scratch / size / f"{index}.parquet", index=False
                )
            workloads = build_workloads(model, seeds, scratch / size)
            runs = [list(map(measure_call, workloads.values())) for _ in range(args.runs)]
            print(
                f"{len(frame):,} rows, {frame['text'].str.encode('utf-8').str.len().sum():,} bytes"
            )
            for name, times in zip(workloads, zip(*runs, strict=True), strict=True):
                wall, cpu = map(min, zip(*times, strict=True))
                print(f"  {name}: {wall:.3f} s, CPU {cpu:.2f} s", flush=True)


if __name__ == "__main__":
    main()
