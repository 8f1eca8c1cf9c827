import pytest

from textcls_spark.errors import InputError
from textcls_spark.text.user_dictionary import prepare_user_words


def test_swapped_tag_and_frequency_are_reordered(caplog):
    lines = ["打底裤 nz 1000", "雲計算\t5\tn", "C++", "AI"]
    assert prepare_user_words(lines) == ("打底裤 1000 nz", *lines[1:])
    assert not caplog.text


def test_unmatchable_lines_are_named(caplog):
    prepare_user_words(["打底裤", "酸汤鱼 3", "Edu Trust认证 2000"])
    assert "1 of 3 lines" in caplog.text
    assert "'Edu Trust认证 2000'" in caplog.text
    with pytest.raises(InputError, match="'打底裤,1000'"):
        prepare_user_words(["打底裤,1000"])
