"""Text-to-counts throughput on one core, against jieba and rjieba with CountVectorizer.

    python -m benchmarks.text_speed DIRECTORY...

Every system starts with the texts in memory and its dictionary loaded, and ends with a vocabulary
and a sparse matrix. Throughput is MB of UTF-8 per CPU second, in the best of --repeats runs.
"""

import argparse
import logging
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset

from textcls_spark.engine.local import LocalCorpus
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.buffers import to_utf8
from textcls_spark.text.vocabulary import build_vocabulary

REFERENCE_SYSTEM = "textcls count"
Workload = Callable[[], object]


def read_texts(directory: Path, megabytes: float) -> list[str]:
    """Return the first ``megabytes`` of the task's unlabeled texts."""
    [pool] = directory.glob("unlabeled*")
    texts, remaining_bytes = [], megabytes * 1e6
    for batch in pyarrow.dataset.dataset(pool).to_batches(columns=["text"], use_threads=False):
        for text in batch["text"].drop_null().to_pylist():
            texts.append(text)
            remaining_bytes -= len(text.encode())
            if remaining_bytes <= 0:
                return texts
    return texts


def build_workloads(texts: list[str]) -> dict[str, Workload]:
    import jieba
    import rjieba
    from sklearn.feature_extraction.text import CountVectorizer

    jieba.setLogLevel(logging.ERROR)
    jieba.initialize()
    rjieba.cut("预热")
    column = pa.array(texts)

    def build_vectorize_workload(analyzer: Analyzer) -> Workload:
        corpus = LocalCorpus.from_blocks([analyzer.count_terms(column)])
        vocabulary = build_vocabulary([corpus], 300_000, 2, 0)
        analyzer.vectorize(column[:1], vocabulary)
        return lambda: analyzer.vectorize(column, vocabulary)

    def build_baseline_workload(tokenize: Callable[[str], list[str]]) -> Workload:
        return lambda: CountVectorizer(analyzer=tokenize).fit_transform(texts)

    return {
        REFERENCE_SYSTEM: lambda: Analyzer().count_terms(column),
        "textcls vectorize": build_vectorize_workload(Analyzer()),
        "textcls vectorize, characters and bigrams": build_vectorize_workload(
            Analyzer(characters=True, pairs=True)
        ),
        "rjieba + CountVectorizer": build_baseline_workload(rjieba.cut),
        "jieba + CountVectorizer": build_baseline_workload(jieba.lcut),
    }


def measure_throughput(
    directory: Path, megabytes: float = 16, repeat_count: int = 3
) -> dict[str, float]:
    """Return each system's throughput in MB/s. Runs are interleaved to share machine noise."""
    texts = read_texts(directory, megabytes)
    size_mb = to_utf8(texts).byte_count / 1e6
    workloads = build_workloads(texts)
    throughputs = dict.fromkeys(workloads, 0.0)
    for _ in range(repeat_count):
        for system, run_workload in workloads.items():
            start = time.process_time()
            run_workload()
            throughputs[system] = max(throughputs[system], size_mb / (time.process_time() - start))
    return throughputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--megabytes", type=float, default=16)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for directory in args.directories:
        throughputs = measure_throughput(directory, args.megabytes, args.repeats)
        print(directory.name)
        for system, throughput in throughputs.items():
            speedup = throughputs[REFERENCE_SYSTEM] / throughput
            note = "" if system.startswith("textcls") else f"  {REFERENCE_SYSTEM} is {speedup:.1f}x"
            print(f"  {system:42}{throughput:7.1f} MB/s{note}")


if __name__ == "__main__":
    main()
