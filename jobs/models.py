"""spark-submit entry point: list, promote, roll back or export models."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["models", *sys.argv[1:]]))
