"""Count the documents whose tokens differ from jieba's.

    python -m benchmarks.text_agreement CORPUS.parquet...

jieba gets the normalized text, and its punctuation tokens are dropped. A difference is explained if
it disappears when jieba has a lowercase dictionary and allows non-ASCII letters within words.
"""

import io
import logging
import re
import sys
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from unittest.mock import patch

import jieba
import pyarrow.parquet as pq

from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.characters import DIGIT, JOINER, LETTER, get_character_class
from textcls_spark.text.normalization import normalize_strings
from textcls_spark.text.tables import load_tables


def drop_punctuation(tokens: list[str]) -> list[str]:
    return [token for token in tokens if max(map(get_character_class, token)) > JOINER]


def build_adjusted_tokenizer() -> Callable[[str], list[str]]:
    """Return jieba's ``lcut``, with a lowercase dictionary and all letters and digits in words."""
    entries = resources.files(jieba).joinpath("dict.txt").read_bytes().lower()
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(io.BytesIO(entries))
    tokenizer.initialized = True
    printable = filter(str.isprintable, map(chr, range(sys.maxunicode + 1)))
    alphanumerics = "".join(c for c in printable if get_character_class(c) in (LETTER, DIGIT))
    block_pattern = re.compile(f"([\u4e00-\u9fd5{alphanumerics}+#&._%-]+)")
    word_pattern = re.compile(rf"([{alphanumerics}]+(?:\.\d+)?%?)")

    def tokenize(text: str) -> list[str]:
        with (
            patch.object(jieba, "re_han_default", block_pattern),
            patch.object(jieba.finalseg, "re_skip", word_pattern),
        ):
            return tokenizer.lcut(text)

    return tokenize


def main() -> None:
    jieba.setLogLevel(logging.ERROR)
    analyzer, tokenize_adjusted = Analyzer(), build_adjusted_tokenizer()
    character_table, _ = load_tables(())
    for path in map(Path, sys.argv[1:]):
        texts = pq.read_table(path, columns=["text"])["text"].drop_null().to_pylist()
        differing = unexplained = 0
        for text in texts:
            [normalized], tokens = normalize_strings([text], character_table), analyzer.tokens(text)
            if tokens != drop_punctuation(jieba.lcut(normalized)):
                differing += 1
                unexplained += tokens != drop_punctuation(tokenize_adjusted(normalized))
        print(f"{path.stem}: {len(texts)} documents, {differing} differ, {unexplained} unexplained")


if __name__ == "__main__":
    main()
