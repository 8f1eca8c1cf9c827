"""The report of a training or nightly run, as JSON and as a self-contained HTML page."""
