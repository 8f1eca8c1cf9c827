"""spark-submit entry point: estimate a corpus's class shares and label quality."""

import sys

from textcls_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["estimate", *sys.argv[1:]]))
