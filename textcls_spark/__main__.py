import sys

from textcls_spark.cli import main

sys.exit(main())
