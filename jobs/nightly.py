"""spark-submit entry point: train, gate, publish, label and report."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["nightly", *sys.argv[1:]]))
