"""Time and peak driver memory of ``audit`` on Spark, for any number of labeled rows.

    python -m benchmarks.noise_scale CORPUS.parquet ROWS [audit flags]

Each text joins the prefixes of two texts of one class, and 20% of the labels are flipped.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.noise import score_detection
from textcls_spark.cli import main as run_cli
from textcls_spark.engine.session import start_session

ROWS_PER_FILE = 25_000
PREFIX_CHARACTERS = 80
FLIP_RATE = 0.2


def write_synthetic_rows(corpus: Path, directory: Path, row_count: int) -> None:
    """Write Parquet files in which a negative ``id`` marks a flipped label."""
    table = pq.read_table(corpus).sort_by("label")
    prefixes = pc.utf8_slice_codeunits(table["text"], 0, PREFIX_CHARACTERS)
    classes, starts, sizes = np.unique(table["label"], return_index=True, return_counts=True)
    rng = np.random.default_rng(0)
    for offset in range(0, row_count, ROWS_PER_FILE):
        size = min(ROWS_PER_FILE, row_count - offset)
        y_true, flipped = rng.integers(len(classes), size=size), rng.random(size) < FLIP_RATE
        labels = (y_true + flipped * rng.integers(1, len(classes), size)) % len(classes)
        halves = (prefixes.take(starts[y_true] + rng.integers(sizes[y_true])) for _ in range(2))
        columns = {
            "id": (offset + 1 + np.arange(size)) * np.where(flipped, -1, 1),
            "text": pc.binary_join_element_wise(*halves, " "),
            "label": classes[labels],
        }
        pq.write_table(pa.table(columns), directory / f"{offset:09}.parquet")


def main() -> None:
    corpus, row_count, *flags = sys.argv[1:]
    with tempfile.TemporaryDirectory() as labeled, tempfile.TemporaryDirectory() as scratch:
        write_synthetic_rows(Path(corpus), Path(labeled), int(row_count))
        output, master = f"{scratch}/audit", "local[2]"
        with start_session(master):
            start = time.perf_counter()
            argv = ["audit", "--labeled", labeled, "--output", output, "--master", master]
            if exit_status := run_cli([*argv, *flags]):
                sys.exit(exit_status)
            seconds = time.perf_counter() - start
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        audited = pq.read_table(output, columns=["id", "flagged"])
    f1 = score_detection(audited["flagged"].to_numpy(), audited["id"].to_numpy() < 0)
    print(f"{len(audited):,} rows: {seconds:.0f} s, Python driver {peak_mb:.0f} MB, F1 {f1:.1f}")


if __name__ == "__main__":
    main()
