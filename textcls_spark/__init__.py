"""Label a large corpus from a few imperfect labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textcls_spark._version import __version__ as __version__

if TYPE_CHECKING:
    from textcls_spark.api import (
        audit,
        estimate,
        evaluate,
        export_model,
        label,
        list_models,
        nightly,
        promote_model,
        release_model,
        rollback_model,
        suggest,
        topics,
        train,
        write_audit,
    )
    from textcls_spark.errors import InputError, TextclsError
    from textcls_spark.model import Model

__all__ = [
    "InputError",
    "Model",
    "TextclsError",
    "audit",
    "estimate",
    "evaluate",
    "export_model",
    "label",
    "list_models",
    "nightly",
    "promote_model",
    "release_model",
    "rollback_model",
    "suggest",
    "topics",
    "train",
    "write_audit",
]

# The defining module of each public name that is not in ``api``.
_LAZY_IMPORTS = {"InputError": "errors", "TextclsError": "errors", "Model": "model"}


def __getattr__(name: str) -> Any:
    """Import ``name`` on first access, to keep the start-up of ``--help`` and ``predict`` short."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_IMPORTS.get(name, 'api')}"), name)
