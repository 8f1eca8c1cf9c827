"""Lossless encoding of text for spreadsheets, which evaluate formulas and truncate long cells."""

import pyarrow as pa
import pyarrow.compute as pc

MAX_CELL_CODE_UNITS = 32_000  # Excel's limit is 32,767 UTF-16 code units
FORMULA_PREFIX_PATTERN = r"('*[=+\-@\t\r])"
NUMBER_PATTERN = r"^[+-]?\d{1,15}(\.\d+)?$"


def escape_formulas(cells: pa.Array) -> pa.Array:
    """Prefix an apostrophe to cells that Excel would evaluate, except numbers such as -1."""
    escaped = pc.replace_substring_regex(
        cells, f"^{FORMULA_PREFIX_PATTERN}", r"'\1", max_replacements=1
    )
    return pc.if_else(pc.match_substring_regex(cells, NUMBER_PATTERN), cells, escaped)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(
        cells, f"^'{FORMULA_PREFIX_PATTERN}", r"\1", max_replacements=1
    )


def split_cell_text(text: str) -> list[str]:
    """Split ``text`` into parts that fit a cell.

    The parts have equal lengths, so that none is short enough to be parsed as a number.
    """
    code_unit_count = len(text.encode("utf-16-le")) // 2
    if code_unit_count <= MAX_CELL_CODE_UNITS:
        return [text]
    max_length = MAX_CELL_CODE_UNITS if code_unit_count == len(text) else MAX_CELL_CODE_UNITS // 2
    part_count = -(-len(text) // max_length)
    return [
        text[len(text) * i // part_count : len(text) * (i + 1) // part_count]
        for i in range(part_count)
    ]


def split_long_cells(cells: pa.Array, min_column_count: int = 1) -> list[pa.Array]:
    """Split ``cells`` into at least ``min_column_count`` columns; overflow goes to later ones."""
    is_long = pc.fill_null(pc.greater(pc.utf8_length(cells), MAX_CELL_CODE_UNITS // 2), False)
    split_texts = [split_cell_text(text) for text in cells.filter(is_long).to_pylist()]
    columns = []
    for index in range(max([min_column_count, *map(len, split_texts)])):
        base_column = pa.nulls(len(cells), pa.string()) if index else cells
        values = [pieces[index] if index < len(pieces) else None for pieces in split_texts]
        columns.append(pc.replace_with_mask(base_column, is_long, pa.array(values, pa.string())))
    return columns
