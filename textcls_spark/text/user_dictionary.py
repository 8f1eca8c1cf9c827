"""Validation of a user dictionary, before a model stores its lines."""

import re
from collections.abc import Sequence

from textcls_spark.errors import InputError
from textcls_spark.runtime.progress import log
from textcls_spark.text.lexicon import NON_WORD_SYMBOL
from textcls_spark.text.normalization import normalize_strings
from textcls_spark.text.tables import load_tables

SWAPPED_FIELDS_PATTERN = re.compile(r"^(\S+)\s+([A-Za-z]+)\s+([0-9]+)$")  # word, tag, frequency
ENTRY_PATTERN = re.compile(r"(.+?)(\s+[0-9]+)?(\s+[A-Za-z]+)?")  # jieba's: word, frequency, tag
MAX_LISTED_LINES = 10


def prepare_user_words(lines: Sequence[str]) -> tuple[str, ...]:
    """Return ``lines`` in jieba's field order, and name those whose word can never match.

    Raises ``InputError`` if those are the majority, because the file then has another format.
    """
    lines = tuple(SWAPPED_FIELDS_PATTERN.sub(r"\1 \3 \2", line) for line in lines)
    if unmatchable := _find_unmatchable_lines(lines):
        message = (
            f"{len(unmatchable):,} of {len(lines):,} lines of --user-dict can never match, because "
            f"the word has a space, a symbol or a character that is always a word by itself: "
            f"{', '.join(map(repr, unmatchable[:MAX_LISTED_LINES]))}. "
            "Write each line as: word [frequency] [tag]."
        )
        if 2 * len(unmatchable) > len(lines):
            raise InputError(message)
        log.warning("%s", message)
    return lines


def _find_unmatchable_lines(lines: Sequence[str]) -> list[str]:
    if not lines:
        return []
    table, lexicon = load_tables(())
    words = [entry[1] for entry in map(ENTRY_PATTERN.fullmatch, lines) if entry]
    return [
        line
        for line, word in zip(lines, normalize_strings(words, table), strict=True)
        if not word or NON_WORD_SYMBOL in lexicon.symbols[[*map(ord, word)]]
    ]
