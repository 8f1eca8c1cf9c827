"""The nightly job: train a candidate, gate it, promote it, label the input and report."""
