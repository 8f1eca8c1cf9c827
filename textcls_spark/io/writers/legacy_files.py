"""Recognize the single-file outputs of 0.1.0, which recorded no checksum."""

import io
import re
import zipfile
from contextlib import suppress

from textcls_spark.io.readers.columns import is_textcls_output
from textcls_spark.storage.storage import Storage

ZIP_EPOCH_YEAR = 1980
TOPIC_COLUMNS = {"group", "topic", "share", "terms"}
MODEL_VERSION_PATTERN = re.compile(rb'"([0-9a-f]{12}|\d{4}-\d\d-\d\d-[0-9a-f]{10})"')


def resembles_legacy_output(path: str, storage: Storage) -> bool:
    """Return whether 0.1.0 may have written ``path``. Edits by a text editor are not detected.

    Excel updates a workbook's ``lastModifiedBy`` and unquotes a CSV header. Libraries keep
    ``lastModifiedBy`` but set the timestamps of the zip members, which textcls leaves at
    ``ZIP_EPOCH_YEAR``.
    """
    head = storage.read_bytes(path, 1 << 16)
    if head.startswith(b"PK"):
        data = io.BytesIO(storage.read_bytes(path))
        with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(data) as workbook:
            properties = workbook.getinfo("docProps/core.xml")
            is_undated = properties.date_time[0] == ZIP_EPOCH_YEAR
            return is_undated and b"lastModifiedBy>textcls<" in workbook.read(properties)
    first_line, _, rest = head.partition(b"\n")
    names = re.findall(r'"(\w+)"', first_line.decode(errors="replace"))
    has_rows = bool(rest) or first_line.startswith(b"{")
    if "model_version" in names and has_rows and not MODEL_VERSION_PATTERN.search(head):
        return False
    return is_textcls_output(names) or TOPIC_COLUMNS.issubset(names)
