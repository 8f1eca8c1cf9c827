"""Detection quality, CPU time and peak memory of ``audit`` with many classes.

    python -m benchmarks.noise_classes CORPUS.parquet CLASSES FLIP_RATE

Each class is one document of the corpus, and its labeled rows are consecutive passages of it.
"""

import resource
import sys
import time

import numpy as np
import pyarrow.parquet as pq

from benchmarks.noise import flag_with_textcls, score_detection

ROWS_PER_CLASS = 10
PASSAGE_CHARACTERS = 70


def main() -> None:
    corpus, class_count, flip_rate = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    length = ROWS_PER_CLASS * PASSAGE_CHARACTERS
    documents = [text for text in pq.read_table(corpus)["text"].to_pylist() if len(text) >= length]
    if len(documents) < class_count:
        sys.exit(f"{corpus} has only {len(documents)} documents of {length} characters or more.")
    texts = [
        document[start : start + PASSAGE_CHARACTERS]
        for document in documents[:class_count]
        for start in range(0, length, PASSAGE_CHARACTERS)
    ]
    rng, true_labels = np.random.default_rng(0), np.arange(len(texts)) // ROWS_PER_CLASS
    flipped = rng.random(len(texts)) < flip_rate
    labels = (true_labels + flipped * rng.integers(1, class_count, len(texts))) % class_count
    start_time = time.process_time()
    score = score_detection(flag_with_textcls(texts, labels.astype(str).tolist()), flipped)
    seconds = time.process_time() - start_time
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{'F1' if flipped.any() else '% flagged'} {score:.1f}, {seconds:.0f} s, {peak_mb:.0f} MB"
    )


if __name__ == "__main__":
    main()
