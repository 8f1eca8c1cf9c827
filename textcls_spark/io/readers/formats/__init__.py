"""One reader per format. A reader converts a ``FileSplit`` to ``RawBatch`` objects."""
