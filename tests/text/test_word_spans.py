import random
import re

import pytest

from textcls_spark.runtime import jit
from textcls_spark.text.word_spans import (
    BEGINS,
    CONTINUES,
    DROPPED,
    allocate_tags,
    find_word_spans,
)

TAGS = {" ": DROPPED, "b": BEGINS, "c": CONTINUES}


@pytest.mark.parametrize("is_interpreted", [False, True])
def test_word_spans_match_regular_expression(is_interpreted):
    rng = random.Random(0)
    for length in range(300):
        fragments = rng.sample([" ", " " * 70, "b", "bc", "bccc", "b" + "c" * 70], k=2)
        text = "".join(rng.choices(fragments, k=length))[:length]
        tags = allocate_tags(length)
        tags[:length] = [TAGS[character] for character in text]
        with jit.interpret_kernels(is_interpreted):
            starts, ends = find_word_spans(tags)
        expected = [match.span() for match in re.finditer("bc*", text)]
        assert list(zip(starts.tolist(), ends.tolist(), strict=True)) == expected
