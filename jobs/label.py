"""spark-submit entry point: label a corpus."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["label", *sys.argv[1:]]))
