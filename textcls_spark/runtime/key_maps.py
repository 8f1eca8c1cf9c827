"""Convert objects to and from stored dictionaries, so that renaming a field changes no file.

A key map is a dictionary from each stored key to the name of the field that holds its value.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def to_stored(instance: object, key_map: Mapping[str, str]) -> dict[str, Any]:
    return {key: getattr(instance, field) for key, field in key_map.items()}


def from_stored(
    constructor: Callable[..., T], stored: Mapping[str, Any], key_map: Mapping[str, str]
) -> T:
    """Build an instance. A field whose key is absent takes its default."""
    return constructor(**{key_map[key]: value for key, value in stored.items()})
