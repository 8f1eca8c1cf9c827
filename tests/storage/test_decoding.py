import pytest

from textcls_spark.errors import InputError
from textcls_spark.storage.decoding import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("text", ["酸汤鱼\n", "你好世界，今天天气很好\n"])
def test_encoding_of_short_text_is_detected(text, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding), None, "words.txt") == text


def test_utf8_symbol_list_is_detected_as_utf8():
    text = "\n".join("，。！？的了$%&①②③★☆→←")
    assert decode_text(text.encode(), None, "stopwords.txt") == text


def test_cp1252_is_detected():
    text = "text,label\nA naïve café, but it’s “nice”,good\n"
    assert decode_text(text.encode("cp1252"), None, "a.csv") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("臺灣的經濟成長率超過預期，股市連續三天上漲。\n", "big5"),
        ("오늘 경기는 정말 재미있었고 주식 시장은 상승했습니다\n", "euc-kr"),
        ("今日の試合はとても面白かったです。\n", "shift_jis"),
    ],
)
def test_other_east_asian_encodings_are_not_read_as_gb18030(text, encoding):
    assert decode_text(text.encode(encoding) * 3, None, "words.txt") == text * 3


def test_unsupported_encoding_requires_explicit_setting():
    text = "Сегодня был очень интересный матч\n" * 3
    with pytest.raises(InputError, match=r"words\.txt .*--encoding"):
        decode_text(text.encode("cp1251"), None, "words.txt")
    assert decode_text(text.encode("cp1251"), "cp1251", "words.txt") == text


@pytest.mark.parametrize("damaged_index", [0, 25, 49])
@pytest.mark.parametrize(
    ("text", "encoding", "damaged_line"),
    [
        ("it’s a naïve plan", "utf-8", b"caf\xe9s are open"),
        ("今天的比赛非常精彩，主队获胜", "gbk", "股市连续上涨".encode("gbk")[:-1]),
    ],
)
def test_damaged_line_rejects_one_row(
    read_rows, write_file, text, encoding, damaged_line, damaged_index
):
    lines, expected = [text.encode(encoding)] * 50, [(text,)] * 50
    lines[damaged_index], expected[damaged_index] = damaged_line, (None,)
    assert read_rows(write_file("a.txt", b"\n".join(lines)), "unlabeled", "text") == expected


def test_gbk_labels_beside_english_text_are_detected():
    text = "the match was great,体育\nshares fell again,财经\n" * 50
    assert decode_text(text.encode("gbk"), None, "a.csv") == text


def test_short_utf8_is_not_detected_as_gb18030():
    assert decode_text("，保".encode(), None, "words.txt") == "，保"
