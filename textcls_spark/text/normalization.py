"""Kernels that decode UTF-8 into normalized character codes."""

from collections.abc import Sequence

import numpy as np

from textcls_spark.runtime.array_types import Ints
from textcls_spark.runtime.jit import inner_kernel, kernel, load_int64
from textcls_spark.text.buffers import Utf8Buffer, to_utf8
from textcls_spark.text.characters import (
    CLASS_SHIFT,
    CODE_MASK,
    CODE_POINT_MASK,
    COMBINES,
    EXPANDS,
    MARKUP,
    MAX_EXPANSION_LENGTH,
    CharacterTable,
    decode_codes,
)
from textcls_spark.text.markup import LESS, OPENING_DELIMITERS, SPACE, match_element, match_entity

PADDING = 2  # trailing separators, so that kernels can look ahead without bounds checks
MAX_CODES_PER_BYTE = MAX_EXPANSION_LENGTH // 3
MIN_CODE_POINTS = (0, 0, 0x80, 0x800, 0x10000)  # by encoded length; smaller values are overlong
MAX_CODE_POINT = 0x10FFFF
LOAD_SIZE = 8  # bytes
NON_ASCII_BITS = ~0x7F7F7F7F7F7F7F7F
BUFFER_FULL = -1


def normalize_text(text: Utf8Buffer, table: CharacterTable) -> tuple[Ints, Ints]:
    """Return the concatenated codes of all rows, and the end offset of each row.

    A space is appended to each row and included in its offset. ``PADDING`` spaces follow the last
    row.
    """
    byte_count, row_ends = text.byte_count, np.empty(len(text.starts), np.int64)
    # Few characters expand to more codes than they have bytes, so the first capacity rarely fails.
    spare_count, length = MAX_EXPANSION_LENGTH + byte_count // 16, BUFFER_FULL
    while length == BUFFER_FULL:
        codes = np.empty(byte_count + len(text.starts) + spare_count + PADDING, np.uint32)
        unclosed_row_ends = np.full(len(OPENING_DELIMITERS), -1)
        length = normalize_rows(*text, table, unclosed_row_ends, spare_count, codes, row_ends)
        spare_count = MAX_EXPANSION_LENGTH + byte_count * MAX_CODES_PER_BYTE
    codes[length : length + PADDING] = SPACE
    return codes[: length + PADDING], row_ends


def normalize_strings(texts: Sequence[str], table: CharacterTable) -> list[str]:
    codes, row_ends = normalize_text(to_utf8(texts), table)
    return [decode_codes(row[:-1]) for row in np.split(codes, row_ends)[:-1]]


@kernel
def normalize_rows(
    data: Ints,
    starts: Ints,
    ends: Ints,
    table: CharacterTable,
    unclosed_row_ends: Ints,
    spare_count: int,
    codes: Ints,
    row_ends: Ints,
) -> int:
    """Return the number of codes written, or ``BUFFER_FULL``.

    ``codes`` has room for one code for each byte and each row, and for ``spare_count`` more.
    """
    length = 0
    for row in range(len(starts)):
        i, end = int(starts[row]), int(ends[row])
        while i < end:
            i, length = copy_unflagged_codes(data, i, end, table.codes, codes, length)
            if i == end:
                break
            code_point, next_offset = decode_code_point(data, i, end)
            code = table.codes[code_point]
            if code & MARKUP:
                is_tag = code_point == LESS
                markup_end = (
                    match_element(data, i, end, unclosed_row_ends)
                    if is_tag
                    else match_entity(data, i, end)
                )
                if markup_end > i:
                    code, next_offset = table.codes[SPACE], markup_end
            if spare_count < MAX_EXPANSION_LENGTH:
                return BUFFER_FULL
            new_length = append_expanded_code(code, table, codes, length)
            spare_count -= (new_length - length) - (next_offset - i)
            i, length = next_offset, new_length
        codes[length] = SPACE
        length += 1
        row_ends[row] = length
    return length


@inner_kernel
def copy_unflagged_codes(
    data: Ints, i: int, end: int, table: Ints, codes: Ints, length: int
) -> tuple[int, int]:
    """Fast path for ASCII and 3-byte characters without flags. Return the new ``(i, length)``."""
    stop = min(end - 2, len(data) - LOAD_SIZE + 1)
    while i < stop:
        packed = load_int64(data, i)
        if packed & 0xC0C0F0 == 0x8080E0:
            code_point = (packed & 0x0F) << 12 | packed >> 2 & 0xFC0 | packed >> 16 & 0x3F
            byte_count = 3
            if code_point < 0x800:
                break
        elif packed & 0x80:
            break
        elif (
            not packed & NON_ASCII_BITS
            and i + LOAD_SIZE <= end
            and copy_ascii_block(data, i, table, codes, length)
        ):
            i, length = i + LOAD_SIZE, length + LOAD_SIZE
            continue
        else:
            code_point, byte_count = packed & 0x7F, 1
        code = table[np.uintp(code_point)]
        if code > CODE_MASK:
            break
        codes[np.uintp(length)] = code
        i, length = i + byte_count, length + 1
    return i, length


@inner_kernel
def copy_ascii_block(data: Ints, i: int, table: Ints, codes: Ints, length: int) -> bool:
    """Write the codes of ``LOAD_SIZE`` ASCII bytes; return whether none of them has a flag."""
    code_bits = 0
    for offset in range(LOAD_SIZE):
        codes[np.uintp(length + offset)] = code = table[data[np.uintp(i + offset)]]
        code_bits |= int(code)
    return code_bits <= CODE_MASK


@inner_kernel
def decode_code_point(data: Ints, i: int, end: int) -> tuple[int, int]:
    """Return the code point at ``i`` and the next offset. An invalid byte decodes to a space."""
    lead_byte = int(data[i]) & 0xFF
    if lead_byte < 0x80:
        return lead_byte, i + 1
    byte_count = 2 + int(lead_byte >= 0xE0) + int(lead_byte >= 0xF0)
    if not 0xC0 <= lead_byte < 0xF8 or i + byte_count > end:
        return SPACE, i + 1
    code_point = lead_byte & 0x7F >> byte_count
    for position in range(i + 1, i + byte_count):
        if data[position] & 0xC0 != 0x80:
            return SPACE, i + 1
        code_point = code_point << 6 | int(data[position]) & 0x3F
    return (
        (code_point, i + byte_count)
        if MIN_CODE_POINTS[byte_count] <= code_point <= MAX_CODE_POINT
        else (SPACE, i + 1)
    )


@inner_kernel
def append_expanded_code(code: int, table: CharacterTable, codes: Ints, length: int) -> int:
    if not code & EXPANDS:
        return append_composed_code(code, table, codes, length)
    for part in table.expansions[code & CODE_POINT_MASK]:
        if part:
            length = append_composed_code(part, table, codes, length)
    return length


@inner_kernel
def append_composed_code(code: int, table: CharacterTable, codes: Ints, length: int) -> int:
    """Append ``code`` or compose it with the previous one (e + U+0301 = é); return the length."""
    if code & COMBINES and length:
        pair = (int(codes[length - 1]) & CODE_POINT_MASK) << CLASS_SHIFT | int(
            code
        ) & CODE_POINT_MASK
        low, high = 0, len(table.composition_pairs) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (middle + 1, high) if table.composition_pairs[middle] < pair else (low, middle)
            )
        if table.composition_pairs[low] == pair:
            codes[length - 1] = table.composed_codes[low]
            return length
    codes[length] = code & CODE_MASK
    return length + 1
