import gzip
import pickle
import tarfile
from random import Random

import pytest

from textcls_spark.errors import InputError
from textcls_spark.io.readers.inputs import check_column_flags

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
UNSUPPORTED_FILES = {
    "a.tar.gz": (gzip.compress(tarfile.TarInfo("a.txt").tobuf()), "tar archive; extract"),
    "pointer.txt": (LFS_POINTER, "Git LFS pointer"),
    "pointer.parquet": (LFS_POINTER, "Git LFS pointer"),
    "a.xls": ("<html><body><table>\n<tr><td>a</td></tr>\n", "HTML or XML"),
    "news.dat": ("<doc>\n<url>a</url>\n</doc>\n", "HTML or XML"),
    "a.pkl": (pickle.dumps(["a"]), "pickle"),
    "a.bin": (Random(0).randbytes(4000), "binary data"),
    "fields.txt": ("1_!_a_!_x,y\n2_!_b_!_x,y\n", "read.separator=_!_"),
    "commas.txt": ("".join(f"x,text {index}\n" for index in range(10)), "several fields"),
    "tabs.txt": ("1\ta\tx\n2\tb\ty\n", "give the column's number.*read.format=lines"),
}


@pytest.mark.parametrize("name", UNSUPPORTED_FILES)
def test_unsupported_file_error_names_kind_and_fix(read_rows, write_file, name):
    content, message = UNSUPPORTED_FILES[name]
    with pytest.raises(InputError, match=message):
        read_rows(write_file(name, content), "unlabeled")


def test_lines_format_overrides_detection(read_rows, write_file):
    assert len(read_rows(write_file("a.txt", LFS_POINTER), "unlabeled", format="lines")) == 3


def test_one_html_page_per_line_is_read_by_line(read_rows, write_file):
    assert len(read_rows(write_file("a.txt", "<html>a</html>\n" * 2), "unlabeled")) == 2


@pytest.mark.parametrize("line", ["x\t{}\n", "{}\tx\n"])
def test_class_beside_text_is_not_part_of_text(read_rows, write_file, line):
    write_file("class.txt", "x\ny\n")
    directory = write_file("train.txt", "".join(map(line.format, "abc"))).parent
    assert read_rows(directory, "unlabeled", "text") == [("a",), ("b",), ("c",)]


def test_positional_flag_applies_to_unlabeled_comma_separated_text_file(read_rows, write_file):
    path = write_file("a.txt", "1,a\n2,b\n")
    assert read_rows(path, "unlabeled", "text", text_column="2") == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.txt", "one\ntwo\n", {"text_column": "4"}),
        ("a.txt", "one\ntwo\n", {"text_column": "body"}),
        ("a.txt", "one\ntwo\n", {"id_column": "url"}),
        ("a.csv", "text,title\na,b\n", {"text_column": "2"}),
    ],
)
def test_flag_that_applies_to_no_input_raises(open_test_input, write_file, name, content, settings):
    with pytest.raises(InputError, match="applies to no input"):
        check_column_flags([open_test_input(write_file(name, content), "unlabeled", **settings)])


def test_flag_may_apply_to_another_input_or_file(open_test_input, write_file, tmp_path):
    lines = open_test_input(write_file("a.txt", "one\n"), "unlabeled", text_column="body")
    labeled = open_test_input(write_file("b.csv", "body,label\na,x\n"), text_column="body")
    check_column_flags([lines, labeled])
    check_column_flags([open_test_input(tmp_path, "unlabeled", text_column="body")])
