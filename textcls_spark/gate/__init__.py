"""The promotion gate: compare a candidate model with its baselines on a holdout."""
