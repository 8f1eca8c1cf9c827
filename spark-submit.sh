#!/usr/bin/env bash
# ./spark-submit.sh [Spark options] COMMAND [flags]
# Finds this checkout's Python and runs textcls_spark.submit. See docs/cluster.md.
set -eu

script=$0
while [ -L "$script" ]; do
  target=$(readlink "$script")
  case $target in /*) script=$target ;; *) script=$(dirname "$script")/$target ;; esac
done
checkout=$(CDPATH='' cd "$(dirname "$script")" && pwd)

for python in "${PYSPARK_DRIVER_PYTHON:-}" "$checkout/.venv/bin/python" python3; do
  [ -z "$python" ] || ! command -v "$python" >/dev/null || break
done

# The checkout is not added to PYTHONPATH, so that executors import only the shipped code.
exec "$python" -c '
import sys
sys.path[0] = checkout = sys.argv[1]
try:
    import tomllib
    from textcls_spark.submit.launch import main
except ImportError as error:
    print(f"{sys.executable} cannot import {error.name}: run make setup in {checkout}.", file=sys.stderr)
    sys.exit(2)
sys.exit(main(sys.argv[2:]))
' "$checkout" "$@"
