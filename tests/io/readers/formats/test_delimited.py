import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from textcls_spark.errors import InputError

ROWS = [
    ("007", "今天的比赛非常精彩，主队三比一获胜", "体育"),
    ("008", '他说:"股市, 还会涨"\n第二行\\', "财经"),
    ("1e3", "央行宣布下调存款准备金率", "01"),
    ("NA", "null", "NA"),
]


def format_csv(rows=ROWS, header=("id", "text", "label"), **dialect):
    file = io.StringIO()
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return file.getvalue()


FILE_VARIANTS = {
    "plain": format_csv().encode(),
    "crlf": format_csv(lineterminator="\r\n").encode(),
    "crcrlf": format_csv(lineterminator="\r\r\n").encode(),
    "cr": format_csv(lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "mixed line ends": format_csv().replace("体育\n", "体育\r\n").encode(),
    "no final newline": format_csv().rstrip().encode(),
    "bom": format_csv().encode("utf-8-sig"),
    "gbk": format_csv().encode("gbk"),
    "unicode text": format_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "semicolons": format_csv(delimiter=";").encode(),
    "pipes": format_csv(delimiter="|").encode(),
    "separator line": f"sep=;\n{format_csv(delimiter=';')}".encode(),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL).encode(),
    "title": f"标注数据,,\n\nExported by,Excel\n{format_csv()}".encode(),
    "title like a header": f"文本\n{format_csv()}".encode(),
    "empty rows": format_csv([(), ROWS[0], ("", "", ""), ("  ",), *ROWS[1:], (), ()]).encode(),
    "header case": format_csv(header=(" ID", "Text ", "LABEL")).encode(),
    "chinese header": format_csv(header=("编号", "内容", "类别")).encode(),
    "column order": format_csv([row[::-1] for row in ROWS], ("label", "text", "id")).encode(),
    "trailing separator": format_csv([(*row, "") for row in ROWS]).encode(),
    "unnamed notes": format_csv([(*ROWS[0], "?"), *ROWS[1:]], ("id", "text", "label", "")).encode(),
    "spaces around labels": format_csv(
        [(row_id, text, f" {label}\u3000") for row_id, text, label in ROWS]
    ).encode(),
    "joined files": (format_csv(ROWS[:2]) + "\ufeff" + format_csv(ROWS[2:])).encode(),
}


@pytest.mark.parametrize("name", ["a.csv", "a.TXT"])
@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_csv_variants_yield_identical_rows(read_rows, write_file, variant, name):
    assert read_rows(write_file(name, FILE_VARIANTS[variant])) == ROWS


def test_space_after_separator_is_skipped(read_rows, write_file):
    path = write_file("a.csv", 'id, text, label\n1, "a, b", x\n2, c, y\n')
    assert read_rows(path) == [("1", "a, b", "x"), ("2", "c", "y")]


def test_backslash_escaped_quotes_are_unescaped(read_rows, write_file):
    path = write_file("a.csv", 'text,label\n"say \\"hi\\", c:\\\\",a\nplain\\,b\n"",c\n')
    assert read_rows(path, columns="text") == [('say "hi", c:\\',), ("plain\\",), ("",)]


@pytest.mark.parametrize("lines", [['"Great" film', "b"], ['"open', "b", 'close"'], ['"open', "b"]])
def test_quote_in_unquoted_tsv_is_literal(read_rows, write_file, lines):
    path = write_file("a.tsv", "label\ttext\n" + "".join(f"x\t{line}\n" for line in lines))
    assert read_rows(path, columns="text") == [(line,) for line in lines]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('2,"never closed,x', "unclosed or stray quote"),
        ('2,"closed" early,x', "unclosed or stray quote"),
        ("2,one, comma too many,x", "wrong number of fields"),
        ("2,no label", "wrong number of fields"),
    ],
)
@pytest.mark.parametrize("last_text", ["d", '"d"'])
def test_malformed_record_rejects_one_row(read_rows, write_file, line, reason, last_text):
    path = write_file("a.csv", f"id,text,label\n1,a,x\n{line}\n3,c,x\n4,{last_text},x\n")
    assert read_rows(path, columns="id text rejected") == [
        ("1", "a", None),
        ("a.csv:3", None, reason),
        ("3", "c", None),
        ("4", "d", None),
    ]


def test_default_ids_are_excel_row_numbers(read_rows, write_file):
    path = write_file("a.csv", 'title\ntext,label\n"a\nb",x\n\nc,\n')
    assert read_rows(path) == [("a.csv:3", "a\nb", "x"), ("a.csv:5", "c", None)]


def test_columns_are_resolved_per_file(read_rows, write_file):
    write_file("in/a.csv", "text,label\na,x\n")
    directory = write_file("in/b.csv", "类别,文本\ny,b\n").parent
    assert read_rows(directory, columns="text label") == [("a", "x"), ("b", "y")]


def test_single_column_file_preserves_commas(read_rows, write_file):
    path = write_file("a.csv", 'text\nwell, fine\n"two\nlines"\ntext\n')
    assert read_rows(path, "unlabeled", "text") == [("well, fine",), ("two\nlines",), ("text",)]


def test_bare_cr_and_control_characters_do_not_end_record(read_rows, write_file):
    path = write_file("a.csv", "text,label\n\ufeffa\rb\0c\u2028d,x\n")
    assert read_rows(path, columns="text") == [("\ufeffa\rb\0c\u2028d",)]


def test_positional_columns_apply_to_headerless_files(read_rows, write_file):
    path = write_file("a.txt", "2\t好看, 真的\n1\t难看, 真的\n")
    with pytest.raises(InputError, match=r"--text-column. If the file has no header"):
        read_rows(path)
    options = {"columns": "text label", "text_column": "2", "label_column": "1"}
    assert read_rows(path, **options) == [("好看, 真的", "2"), ("难看, 真的", "1")]
    assert read_rows(path, "unlabeled", **options) == [("好看, 真的", None), ("难看, 真的", None)]
    assert read_rows(write_file("b.csv", "text,label\na,x\n"), **options) == [("a", "x")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,Text,label\na,b,x\n", "has columns 'text' and 'Text'"),
        ("内容,正文,label\na,b,x\n", "--text-column"),
        ("text,kind\na,x\n", r"no label column \(it has 'text', 'kind'\).*--label-column"),
        ("text,label\na,x\nlabel,text\ny,b\n", "second header in another order"),
        ("text,label,verified\na,x,maybe\n", "'maybe' in the column 'verified'"),
    ],
)
def test_ambiguous_file_error_states_cause(read_rows, write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_file("a.csv", content))


@pytest.mark.parametrize(
    "content", ["url,article,kind\nu,a,news\nv,b,review\nw,c,news\n", "评论,甲\n新闻,乙\n评论,丙\n"]
)
def test_data_row_is_not_detected_as_header(read_rows, write_file, content):
    with pytest.raises(InputError, match="--text-column"):
        read_rows(write_file("a.csv", content), "unlabeled")


def test_positional_column_ignores_header_like_cell(read_rows, write_file):
    path = write_file("a.csv", "评论,甲\n新闻,乙\n评论,丙\n")
    assert read_rows(path, "unlabeled", "text", text_column="2") == [("甲",), ("乙",), ("丙",)]


def test_positional_columns_with_header_raise(read_rows, write_file):
    path = write_file("a.csv", "三月标注,,\n序号,新闻内容,类别\n1,甲,x\n2,乙,y\n")
    with pytest.raises(InputError, match=r"'类别'.*by name"):
        read_rows(path, text_column="2", label_column="3")


def test_text_equal_to_column_name_is_kept(read_rows, write_file):
    path = write_file("a.csv", "导出\nid,内容,来源\n1,内容,网站\n")
    assert read_rows(path, "unlabeled", "text") == [("内容",)]


SPECIAL_CHARACTER_TEXT = st.text("ab好 ,;\t\"\\\n\r'", max_size=12)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    st.lists(SPECIAL_CHARACTER_TEXT, min_size=1, max_size=30),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_parser_matches_csv_module_across_blocks(
    read_rows, write_file, small_block_size, texts, separator, quote_all
):
    rows = [(str(index), text, "x") for index, text in enumerate(texts)]
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    content = format_csv(rows, delimiter=separator, lineterminator="\r\n", quoting=quoting)
    assert read_rows(write_file("a.csv", content)) == rows


@pytest.mark.parametrize("separator", ["_!_", "||", "，", "\x01"])
def test_configured_separator_may_have_several_characters(read_rows, write_file, separator):
    content = 'id@text@label\n1@a, b@x\n2@"c@d"@y\n'.replace("@", separator)
    rows = read_rows(write_file("a.txt", content), separator=separator)
    assert rows == [("1", "a, b", "x"), ("2", f"c{separator}d", "y")]


def test_malformed_first_row_of_headerless_file_rejects_one_row(read_rows, write_file):
    path = write_file("a.txt", "a\tb\tx\nc\ty\nd\tz\n")
    rows = read_rows(path, columns="label rejected", text_column="1", label_column="2")
    assert rows == [(None, "wrong number of fields"), ("y", None), ("z", None)]


def test_missing_separator_error_names_setting(read_rows, write_file):
    path, options = (
        write_file("a.txt", "好看 1\n难看 0\n"),
        {"text_column": "1", "label_column": "2"},
    )
    with pytest.raises(InputError, match=r"read\.separator=space"):
        read_rows(path, **options)
    assert read_rows(path, columns="label", separator="space", **options) == [("1",), ("0",)]


@pytest.mark.parametrize("separator", ["\x01", "_!_", "\t"])
@pytest.mark.parametrize("first_text", ["plain", '"No" she said'])
def test_quotes_are_literal_with_a_rare_separator(read_rows, write_file, separator, first_text):
    texts = [first_text, '"Yes" he said']
    path = write_file("a.txt", "".join(f"x{separator}{text}\n" for text in texts))
    settings = {"separator": {"\t": "tab"}.get(separator, separator), "text_column": "2"}
    assert read_rows(path, "unlabeled", "text", **settings) == [(text,) for text in texts]
