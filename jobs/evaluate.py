"""spark-submit entry point: score a model on labeled text."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
