"""The format decision for a file, from its declared format and its first bytes."""

import re

from textcls_spark.errors import InputError
from textcls_spark.io.readers.columns import ID_NAMES, LABEL_NAMES, normalize_name
from textcls_spark.io.readers.file_split import FileSplit
from textcls_spark.io.readers.formats import delimited, json_records
from textcls_spark.io.readers.formats.header_detection import uses_positional_columns
from textcls_spark.io.readers.input_file import COLUMNAR_FORMATS, Format

EXPORT_FIX = "export its texts as CSV, JSON Lines or Parquet"
# Patterns for the decompressed bytes: the kind of file, and the fix.
UNSUPPORTED_SIGNATURES = {
    rb"version https://git-lfs": ("a Git LFS pointer", "fetch the file with git lfs pull"),
    rb".{257}ustar[\0 ]": ("a tar archive", "extract it"),
    rb"7z\xbc\xaf|Rar!\x1a": ("a 7z or RAR archive", "extract it"),
    rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY": ("LZ4 or Snappy data", "decompress it"),
    rb"%PDF-|\{\\rtf|PK\x03\x04.{26}\[Content_Types\].*word/document": (
        "a PDF, RTF or Word document",
        "save it as plain text",
    ),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("an image", "give a file of texts"),
    rb"SQLite format 3": ("an SQLite database", EXPORT_FIX),
    rb"ARROW1|\xff{4}": ("an Arrow IPC or Feather file", EXPORT_FIX),
    rb"Obj\x01|SEQ\x06": ("an Avro file or a Hadoop SequenceFile", EXPORT_FIX),
    rb"\x80[\x02-\x05]|\x93NUMPY": ("a Python pickle or a NumPy array", EXPORT_FIX),
}
FORMAT_SIGNATURES = {
    rb"PAR1[\x00-\x1f]": Format.PARQUET,
    rb"ORC[^\x00]*\x00": Format.ORC,
    rb"\xd0\xcf\x11\xe0": Format.XLSX,
    rb"PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)": Format.XLSX,
    rb"PK(\x03\x04|\x05\x06)": Format.ZIP,
}
# A document that spans lines. A file with one whole page on each line is read by line.
MARKUP_PATTERN = re.compile(
    rb"\s*(?![^\n]*</html>\s*\n\s*<)(<(\?xml|!doctype|html|table|meta)\b|<\w[^>\n]*>\s*\n\s*<)",
    re.IGNORECASE,
)
CONTROL_BYTES = bytes([0, *range(2, 9), *range(14, 27)])
MAX_CONTROL_SHARE, MIN_CONTROL_COUNT = 0.02, 8
MIN_LINES_FOR_CLASS_FIELD = 10  # in fewer lines of prose, a phrase may recur by chance
UNUSUAL_SEPARATORS = {b"_!_": "_!_", b"|||": "|||", b"\x01": r"\x01"}  # and their setting values


def detect_format(split: FileSplit) -> Format:
    """Return the format of the file, or raise ``InputError`` with what the file looks like."""
    declared_format, name = split.file.declared_format, split.file.name
    if declared_format in (Format.LINES, Format.FASTTEXT, Format.DOCUMENTS):
        return declared_format
    head = split.read_head()
    for pattern, (kind, fix) in UNSUPPORTED_SIGNATURES.items():
        if re.match(pattern, head, re.DOTALL):
            raise InputError(f"{name} is {kind}; {fix}.")
    for pattern, file_format in FORMAT_SIGNATURES.items():
        if re.match(pattern, head, re.DOTALL):
            return file_format
    if declared_format in (*COLUMNAR_FORMATS, Format.WARC, Format.ZIP):
        return declared_format
    return _detect_text_format(split, split.read_first_lines())


def _detect_text_format(split: FileSplit, head: bytes) -> Format:
    declared_format = split.file.declared_format
    if not split.options.settings.format:
        if re.match(rb"\s*WARC/\d\.\d+\s*\n", head):
            return Format.WARC
        _check_plain_text(split, head)
    if declared_format in (Format.CSV, Format.XLSX):  # many Excel exports are delimited text
        has_fasttext_label = re.match(rb"\s*__label__", head) and not split.options.settings.format
        is_fasttext = has_fasttext_label and not uses_positional_columns(split)
        return Format.FASTTEXT if is_fasttext else Format.CSV
    if declared_format == Format.JSON or re.match(rb'\s*(\[\s*)?\{\s*"', head):
        return Format.JSON_LINES if json_records.is_json_lines(head) else Format.JSON
    if re.search(rb"(^|\s)__label__", head):
        return Format.FASTTEXT
    return Format.CSV if split.options.labeled or _is_table(split, head) else Format.LINES


def _check_plain_text(split: FileSplit, head: bytes) -> None:
    name, force_lines = split.file.name, "set read.format=lines to read each line as one text"
    control_count = len(head) - len(head.translate(None, CONTROL_BYTES))
    if control_count > max(MAX_CONTROL_SHARE * len(head), MIN_CONTROL_COUNT):
        raise InputError(
            f"{name} is binary data of an unknown format; {EXPORT_FIX}. If it is UTF-16 without "
            "a byte-order mark, give --encoding utf-16-le."
        )
    if MARKUP_PATTERN.match(head):
        raise InputError(
            f"{name} is HTML or XML; save a table as xlsx or CSV, or set read.format=documents "
            "to read each file as one text."
        )
    if split.options.settings.separator or split.file.declared_format == Format.JSON:
        return
    for separator, value in UNUSUAL_SEPARATORS.items():
        if delimited.has_constant_field_count(head, separator):
            raise InputError(
                f"The lines of {name} have fields separated by {value}; give --set "
                f"'read.separator={value}' and --text-column, or {force_lines}."
            )


def _is_table(split: FileSplit, head: bytes) -> bool:
    """Return whether the unlabeled text file that starts with ``head`` is a delimited table.

    One known column name is insufficient: prose also has commas, and may start with "Review".
    """
    settings = split.options.settings
    try:
        layout = delimited.detect_layout(split, head)
    except InputError as error:
        separators = b"\t", (settings.separator or "\t").encode()
        has_fields = any(delimited.has_constant_field_count(head, s) for s in separators)
        if has_fields or (
            head.count(b"\n") >= MIN_LINES_FOR_CLASS_FIELD
            and any(delimited.find_text_beside_class(split, head, s) for s in delimited.SEPARATORS)
        ):
            raise InputError(
                f"{error} Its lines have several fields; to read each whole line as one text, "
                "set read.format=lines."
            ) from None
        return False
    header, separator = layout.header, layout.dialect.separator
    is_prose_separator = separator not in (b"\t", delimited.NO_SEPARATOR)
    if not header.row_number:
        is_regular = delimited.has_constant_field_count(head, separator)
        return len(header.names) > 1 and (is_regular or not is_prose_separator)
    if {*map(normalize_name, header.names)} & {*LABEL_NAMES, *ID_NAMES}:
        return True
    return header.row_number == 1 and bool(settings.text_column or not is_prose_separator)
