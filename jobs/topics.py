"""spark-submit entry point: fit PLSA topics."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["topics", *sys.argv[1:]]))
