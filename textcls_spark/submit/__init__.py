"""The implementation of ``spark-submit.sh``: stage the code and files, then exec spark-submit."""
