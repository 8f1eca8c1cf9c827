"""The model registry: immutable versions and the promotion log."""
