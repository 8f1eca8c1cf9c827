"""Slow reference implementations of text processing, built on jieba."""

import io
import re
import sys
import unicodedata
from collections import Counter
from functools import cache
from importlib import resources
from itertools import pairwise
from unittest.mock import patch

import jieba

from textcls_spark.text.characters import (
    DIGIT,
    HAN,
    JOINER,
    LETTER,
    get_character_class,
    load_simplification_map,
)
from textcls_spark.text.terms import BIGRAM, CHARACTER, MAX_WORD_LENGTH, WORD

SIMPLIFICATION_MAP = load_simplification_map()


def normalize_text(text):
    """Normalize ``text``, which must not contain markup."""
    visible = "".join(
        character
        for character in text
        if unicodedata.category(character) != "Cf"
        and "VARIATION SELECTOR" not in unicodedata.name(character, "")
    )
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())
    return folded.translate(SIMPLIFICATION_MAP)


@cache
def _load_dictionary():
    entries = resources.files(jieba).joinpath("dict.txt").read_bytes().lower()
    return jieba.Tokenizer.gen_pfdict(io.BytesIO(entries))


@cache
def _get_alphanumerics():
    assigned = (c for c in map(chr, range(sys.maxunicode + 1)) if c.isprintable())
    return "".join(c for c in assigned if get_character_class(c) in (LETTER, DIGIT))


class ReferenceTokenizer:
    """jieba with a lowercase dictionary, patched to allow non-ASCII letters and digits in words."""

    def __init__(self, user_words=()):
        frequencies, total = _load_dictionary()
        self.tokenizer = jieba.Tokenizer()
        self.tokenizer.FREQ, self.tokenizer.total = dict(frequencies), total
        self.tokenizer.initialized = True
        self.banned_words = set()
        with patch.object(jieba.finalseg, "Force_Split_Words", self.banned_words):
            self.tokenizer.load_userdict(io.StringIO("\n".join(map(normalize_text, user_words))))
        self.span_pattern = re.compile(f"([\u4e00-\u9fd5{_get_alphanumerics()}+#&._%-]+)")
        self.alphanumeric_pattern = re.compile(rf"([{_get_alphanumerics()}]+(?:\.\d+)?%?)")

    def cut(self, normalized):
        with (
            patch.object(jieba, "re_han_default", self.span_pattern),
            patch.multiple(
                jieba.finalseg,
                re_skip=self.alphanumeric_pattern,
                Force_Split_Words=self.banned_words,
            ),
        ):
            tokens = self.tokenizer.lcut(normalized)
        return [token for token in tokens if max(map(get_character_class, token)) > JOINER]


def count_terms(tokens, characters, bigrams):
    words = [token[:MAX_WORD_LENGTH] for token in tokens]
    counts = Counter((WORD, word) for word in words)
    if characters:
        counts.update((CHARACTER, c) for c in "".join(tokens) if get_character_class(c) == HAN)
    if bigrams:
        counts.update((BIGRAM, " ".join(pair)) for pair in pairwise(words))
    return counts
