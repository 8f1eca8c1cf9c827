"""The input format of the kernels: a UTF-8 byte array with start and end offsets for each row."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from textcls_spark.runtime.array_types import Ints

if TYPE_CHECKING:
    import pyarrow as pa

Texts: TypeAlias = "pa.Array | pa.ChunkedArray | Sequence[str | None]"


class Utf8Buffer(NamedTuple):
    data: Ints  # uint8; may contain invalid UTF-8
    starts: Ints
    ends: Ints  # equal to the start for a null row

    @property
    def byte_count(self) -> int:
        """Total length of the rows in bytes."""
        return int((self.ends - self.starts).sum())

    def iter_chunks(self, chunk_bytes: int) -> Iterator["Utf8Buffer"]:
        """Yield at least one chunk of consecutive rows, each of about ``chunk_bytes`` bytes."""
        chunk_indices = np.cumsum(self.ends - self.starts + 1) // chunk_bytes
        boundaries = np.flatnonzero(np.diff(chunk_indices)) + 1
        for start, stop in pairwise([0, *boundaries.tolist(), len(self.starts)]):
            yield Utf8Buffer(self.data, self.starts[start:stop], self.ends[start:stop])


def to_utf8(texts: Texts) -> Utf8Buffer:
    """Wrap an Arrow column without copying, or encode Python strings without importing Arrow."""
    if hasattr(texts, "type"):
        return _view_arrow_column(texts)
    encoded = [b"" if text is None else text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return Utf8Buffer(np.frombuffer(b"".join(encoded), np.uint8), offsets[:-1], offsets[1:])


def _view_arrow_column(texts: "pa.Array | pa.ChunkedArray") -> Utf8Buffer:
    import pyarrow as pa

    if len(texts) == 0:
        return to_utf8([])
    if isinstance(texts, pa.ChunkedArray):
        texts = pa.concat_arrays(texts.cast(pa.large_string()).chunks)
    if texts.type not in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        texts = texts.cast(pa.large_string())
    validity, offset_buffer, data_buffer = texts.buffers()
    offset_dtype = np.int32 if texts.type in (pa.string(), pa.binary()) else np.int64
    rows = slice(texts.offset, texts.offset + len(texts))
    offsets = np.frombuffer(offset_buffer, offset_dtype, rows.stop + 1).astype(np.int64)
    starts, ends = offsets[:-1][rows], offsets[1:][rows]
    if texts.null_count:
        is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
        ends = np.where(is_valid, ends, starts)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    data.flags.writeable = False  # numba would compile a second specialization for a writable array
    return Utf8Buffer(data, starts, ends)
