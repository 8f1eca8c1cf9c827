"""Kernels that match HTML in UTF-8 bytes. Each returns the match's end, or ``start`` if none.

The rules are stricter than a browser's so that plain text is preserved: ``a<b and c>d``,
``<ann@example.org>`` and ``AT&T;`` are not markup.
"""

import numpy as np

from textcls_spark.runtime.array_types import Ints
from textcls_spark.runtime.jit import inner_kernel

LESS, GREATER, AMPERSAND, SLASH, EQUALS, SEMICOLON, HASH, SPACE = b"<>&/=;# "
EXCLAMATION, QUESTION, HYPHEN, COLON = b"!?-:"
UPPER_A, UPPER_Z, LOWER_A, LOWER_Z, ZERO, NINE = b"AZaz09"
MAX_ENTITY_LENGTH = 32


def _encode_literals(*texts: bytes) -> Ints:
    """Return a uint8 array of shape (len(texts), 10) with one null-terminated literal per row."""
    return np.array([list(text.ljust(10, b"\0")) for text in texts], np.uint8)


# Elements whose content is removed together with their tags.
OPENING_DELIMITERS = _encode_literals(b"<!--", b"<script", b"<style")
CLOSING_DELIMITERS = _encode_literals(b"-->", b"</script", b"</style")
UNTERMINATED_ENTITIES = _encode_literals(b"&nbsp")  # crawled text often omits the semicolon


@inner_kernel
def is_letter(byte: int) -> bool:
    return LOWER_A <= byte <= LOWER_Z or UPPER_A <= byte <= UPPER_Z


@inner_kernel
def match_literal(data: Ints, start: int, end: int, literal: Ints) -> int:
    """Match the lowercase ``literal`` case-insensitively."""
    length = 0
    while literal[length]:
        if start + length == end:
            return start
        byte = data[start + length]
        if (byte | 0x20 if is_letter(byte) else byte) != literal[length]:
            return start
        length += 1
    return start + length


@inner_kernel
def match_entity(data: Ints, start: int, end: int) -> int:
    for i in range(start + 1, min(end, start + MAX_ENTITY_LENGTH + 2)):
        byte = data[i]
        if byte == SEMICOLON and i > start + 2:
            return i + 1
        if not (is_letter(byte) or ZERO <= byte <= NINE or (byte == HASH and i == start + 1)):
            break
    return match_literal(data, start, end, UNTERMINATED_ENTITIES[0])


@inner_kernel
def match_tag(data: Ints, start: int, end: int) -> int:
    """Match a declaration, or a tag that has no attributes or at least one attribute value."""
    i = start + 1
    if i < end and data[i] == SLASH:
        i += 1
    is_declaration = i < end and (data[i] == EXCLAMATION or data[i] == QUESTION)
    i += int(is_declaration)
    if i == end or not is_letter(data[i]):
        return start
    while i < end and (
        is_letter(data[i]) or ZERO <= data[i] <= NINE or data[i] == HYPHEN or data[i] == COLON
    ):
        i += 1
    has_space = i < end and data[i] <= SPACE
    is_name_only, has_value = True, False
    while i < end and data[i] != LESS:  # stopping at the next "<" keeps the total scan time linear
        if data[i] == GREATER:
            return i + 1 if is_name_only or (has_space and (has_value or is_declaration)) else start
        is_name_only = is_name_only and (data[i] <= SPACE or data[i] == SLASH)
        has_value = has_value or data[i] == EQUALS
        i += 1
    return start


@inner_kernel
def match_element(data: Ints, start: int, end: int, unclosed_row_ends: Ints) -> int:
    """Match a comment, script or style element with its content, or else a single tag.

    ``unclosed_row_ends[kind]`` is the end offset of the last row in which no closing delimiter of
    that kind was found. It prevents a repeated search of the row.
    """
    tag_end = match_tag(data, start, end)
    for kind in range(len(OPENING_DELIMITERS)):
        body_start = match_literal(data, start, end, OPENING_DELIMITERS[kind])
        is_comment = kind == 0
        if body_start == start or unclosed_row_ends[kind] == end:
            continue
        if is_comment or (
            body_start < end and (data[body_start] <= SPACE or data[body_start] == GREATER)
        ):
            for i in range(body_start, end):
                if data[i] == CLOSING_DELIMITERS[kind, 0]:
                    element_end = match_literal(data, i, end, CLOSING_DELIMITERS[kind])
                    if element_end > i:
                        return (
                            element_end if is_comment else max(element_end, match_tag(data, i, end))
                        )
            unclosed_row_ends[kind] = end
    return tag_end
