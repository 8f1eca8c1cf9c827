"""A list, Series or array of texts as an input."""

import os
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from textcls_spark.errors import InputError
from textcls_spark.storage.storage import SCHEME_PATTERN, Storage

INSPECTED_ITEM_COUNT = 100
# A table, a name with a file suffix, or path characters that include a slash or a wildcard.
PATH_PATTERN = re.compile(
    r"table:.*|.*\.[a-z][a-z0-9]{1,7}|(?=.*[/*])[\w./*?{}\[\],=~-]+", re.IGNORECASE
)
BARE_NAME_PATTERN = re.compile(r"[\w.=-]{1,255}", re.ASCII)


def is_text_sequence(data: Any, storage: Storage) -> bool:
    """Return whether ``data`` holds texts. A list does unless half of its items are like paths."""
    if isinstance(data, list | tuple):
        items = data[:INSPECTED_ITEM_COUNT]
        return 2 * sum(_is_path(item, storage) for item in items) < len(items)
    return is_vector(data)


def is_vector(data: Any) -> bool:
    """Return whether ``data`` is a Series, or a 1-D NumPy or Arrow array."""
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return True
    # The type is asked, because a Spark Connect frame returns a Column for any attribute.
    return hasattr(type(data), "ndim") and data.ndim == 1


def build_text_frame(texts: Any, text_columns: Sequence[str]) -> Any:
    """Return a pandas DataFrame with ``texts`` in the first of ``text_columns``, or in ``text``."""
    import pandas as pd

    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = texts.to_pandas()
    if not isinstance(texts, pd.Series):
        texts = pd.Series(texts, dtype=object)
    if pd.api.types.infer_dtype(texts) not in ("string", "bytes", "empty", "categorical"):
        for text in texts.dropna():
            if not isinstance(text, str | bytes):
                raise InputError(
                    f"Texts must be strings, but one is {type(text).__name__}: {text!r:.40}."
                )
    name, *other_names = text_columns or ["text"]
    return texts.to_frame(name).assign(**dict.fromkeys(other_names, ""))


def _is_path(item: object, storage: Storage) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return bool(
        PATH_PATTERN.fullmatch(item)
        or SCHEME_PATTERN.match(item)
        or os.path.exists(item)  # noqa: PTH110 - Path.exists raises for a name that is too long
        or (BARE_NAME_PATTERN.fullmatch(item) and storage.exists(item))
    )
