"""The validated, immutable configuration shared by the CLI and the Python API."""

from textcls_spark.config.loading import load_config
from textcls_spark.config.settings import Config

__all__ = ["Config", "load_config"]
