"""spark-submit entry point: fit a model."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
