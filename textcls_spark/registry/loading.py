"""Load a model from a file or from a registry."""

from textcls_spark.errors import InputError
from textcls_spark.inference.predictor import Predictor
from textcls_spark.inference.serialization import deserialize_model
from textcls_spark.storage.storage import Storage


def load_predictor(path: str, storage: Storage | None = None) -> Predictor:
    """Load the model file at ``path``, or the current version if ``path`` is a registry."""
    storage = storage or Storage()
    if storage.is_directory(path):
        from textcls_spark.registry.registry import Registry

        return deserialize_model(Registry(path, storage).read_model_bytes(), path)
    if not storage.exists(path):
        raise InputError(f"There is no model at {path}: check the path, or run textcls train.")
    return deserialize_model(storage.read_bytes(path), path)
