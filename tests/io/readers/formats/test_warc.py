import gzip

import pytest

from textcls_spark.errors import InputError

PAGE = "<p>今天的比赛非常精彩</p>"


def make_record(record_type, body, uri="http://example.org/", content_type="text/plain"):
    header = (
        f"WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Target-URI: {uri}\r\n"
        f"WARC-Date: 2027-01-04T00:00:00Z\r\nContent-Type: {content_type}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    return header.encode() + body + b"\r\n\r\n"


def make_response(body, status="200 OK", headers="Content-Type: text/html"):
    message = f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n".encode() + body
    return make_record("response", message, content_type="application/http; msgtype=response")


WET_RECORDS = [
    make_record("warcinfo", b"software: test"),
    make_record("conversion", "首页\n\nWARC/1.0\n比赛".encode(), "http://example.org/1"),
    make_record("conversion", b"\xff", "<http://example.org/2>"),
]
WET = b"".join(WET_RECORDS)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.warc.wet.gz", b"".join(map(gzip.compress, WET_RECORDS))), ("a.txt", WET)],
    ids=["gzip members", "misnamed"],
)
def test_wet_has_one_row_per_page(read_rows, write_file, name, content):
    rows = read_rows(write_file(name, content).parent, "unlabeled", "id text date", keep=["date"])
    assert rows == [
        ("http://example.org/1", "首页\n\nWARC/1.0\n比赛", "2027-01-04T00:00:00Z"),
        ("http://example.org/2", None, "2027-01-04T00:00:00Z"),
    ]


def test_warc_pages_are_decoded_and_other_records_are_skipped(read_rows, write_file):
    compressed = gzip.compress(PAGE.encode())
    records = [
        make_record("request", b"GET / HTTP/1.1\r\n\r\n"),
        make_response(PAGE.encode("gbk"), headers="Content-Type: text/html; charset=GB2312"),
        make_response(PAGE.encode("gbk")),
        make_response(
            b"%x\r\n%s\r\n0\r\n\r\n" % (len(compressed), compressed),
            headers="Content-Encoding: gzip\r\nTransfer-Encoding: chunked",
        ),
        make_response(b"moved", "301 Moved"),
        make_response(b"\x89PNG", headers="Content-Type: image/png"),
        make_response(b"not gzip", headers="Content-Encoding: gzip"),
    ]
    rows = read_rows(write_file("a.warc", b"".join(records)), "unlabeled", "text rejected")
    assert rows == [(PAGE, None)] * 3 + [(None, "invalid HTTP response")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(WET[:-5], "truncated", id="truncated text"),
        pytest.param(make_response(PAGE.encode())[:-9], "truncated", id="truncated response"),
        pytest.param(gzip.compress(WET)[:-20], "Cannot read", id="truncated gzip"),
        pytest.param(WET.replace(b"\r\n", b"\n"), "line endings", id="lf"),
        pytest.param(WET.replace(b"\r\n", b"\n") * 500, "line endings", id="lf, large"),
        pytest.param(make_record("metadata", b"{}"), "WAT", id="wat"),
    ],
)
def test_damaged_archive_raises(read_rows, write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(write_file("a.warc", content), "unlabeled")


@pytest.mark.parametrize(
    "headers",
    [
        "Transfer-Encoding: chunked",
        "Content-Type: text/html; charset=undefined",
        "Content-Type: text/html; charset=idna",
    ],
)
def test_page_with_wrong_http_header_is_read(read_rows, write_file, headers):
    path = write_file("a.warc", make_response(PAGE.encode(), headers=headers))
    assert read_rows(path, "unlabeled", "text") == [(PAGE,)]
