import pytest

from tests.text.texts import make_alphabetic_texts, make_random_texts
from textcls_spark.runtime import jit
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.terms import MAX_WORD_LENGTH


def hash_word(word):
    """The term hash of a word, as stored in models."""
    first, second, *rest = map(ord, word[:MAX_WORD_LENGTH].ljust(2, "\0"))
    state = 0x9E3779B97F4A7C15
    for value in [second << 32 | first, *rest]:
        state = (state ^ value) * 0xBF58476D1CE4E5B9 % 2**64
        state ^= state >> 29
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return (state ^ state >> 31) >> 2


@pytest.mark.parametrize("is_interpreted", [False, True])
def test_word_hashes_match_reference(is_interpreted):
    words_by_length = [("abcdefg" * 7)[:length] for length in range(MAX_WORD_LENGTH + 5)]
    text = " ".join(words_by_length + make_random_texts(0, 30) + make_alphabetic_texts(0, 30))
    with jit.interpret_kernels(is_interpreted):
        [words] = Analyzer().iter_words([text])
    assert words.hashes.tolist() == list(map(hash_word, Analyzer().tokens(text)))
