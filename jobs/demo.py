"""spark-submit entry point: the nightly job on the bundled sample."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["demo", *sys.argv[1:]]))
