import gzip
import io
import lzma

import pytest

from llama_recipes_ext.documents.lines import MAX_LINE, read_lines
from llama_recipes_ext.errors import XConstError


@pytest.mark.parametrize("content", ["a\n\nb\n", "a\n\nb", "\ufeffa\r\n\r\nb\r\n", "a\r\rb\r"])
def test_line_ends_and_marks(write, content):
    assert list(read_lines(write("f", content))) == ["a", "", "b"]


def test_only_a_line_feed_ends_a_line(write):
    line = "a\u2028b\x85c\x1ed\x0ce\rf"
    assert list(read_lines(write("f", f"{line}\nnext\n"))) == [line, "next"]


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("xz", lzma.compress)])
def test_compressed_files_whole_and_cut_short(write, suffix, compress):
    packed = compress("größer\n".encode() * 50)
    assert list(read_lines(write(f"f.{suffix}", packed))) == ["größer"] * 50
    with pytest.raises(XConstError, match="damaged or cut short"):
        list(read_lines(write(f"cut.{suffix}", packed[:-10])))


def test_a_wrong_encoding_names_the_line_and_the_flag(write):
    path = write("f", b"plain\n" * 5000 + "größer\n".encode("cp1252"))
    with pytest.raises(XConstError, match=r"line 5001: not utf-8.*--encoding"):
        list(read_lines(path))
    assert list(read_lines(path, "cp1252"))[-1] == "größer"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_is_never_misread(write, encoding):
    path = write("f", "one\r\ntwo\r\n".encode(encoding))
    with pytest.raises(XConstError, match="--encoding"):
        list(read_lines(path))
    assert list(read_lines(path, encoding)) == ["one", "two"]


def test_the_line_limit(write):
    lines = read_lines(write("f", "a" * MAX_LINE + "\r\n" + "b" * (MAX_LINE + 1)))
    assert len(next(lines)) == MAX_LINE
    with pytest.raises(XConstError, match="line 2: longer than the limit"):
        next(lines)


def test_standard_input_is_read_and_left_open(monkeypatch):
    stdin = io.TextIOWrapper(io.BytesIO("ü\r\n\n".encode()), "ascii")
    monkeypatch.setattr("sys.stdin", stdin)
    assert list(read_lines(None)) == ["ü", ""]
    assert not stdin.closed
