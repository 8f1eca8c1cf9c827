"""Learning algorithms on arrays and the ``Corpus`` interface, without pyspark or file access."""
