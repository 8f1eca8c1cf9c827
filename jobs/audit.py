"""spark-submit entry point: detect label errors."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["audit", *sys.argv[1:]]))
