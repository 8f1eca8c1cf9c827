#!/bin/sh
# Driver Python wrapper for spark-submit.sh. spark-submit would merge the driver's stderr into stdout.
exec "$TEXTCLS_DRIVER_PYTHON" "$@" 2>"$TEXTCLS_DRIVER_STDERR"
