"""spark-submit entry point: choose rows to label."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["suggest", *sys.argv[1:]]))
