"""The lines of a PO file as a catalogue. Libraries rewrap and reorder what they read, so they can't serve here."""

import codecs
import io
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from llama_recipes_ext.documents.document import Original
from llama_recipes_ext.documents.formats.po.entries import ESCAPES, Catalogue, Entry, Field
from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.errors import XConstError

HEADER_BYTES = 1 << 16
_CHARSET = re.compile(
    rb'^(?:msgstr )?"Content-Type:[^\n]{0,80}charset=(?!CHARSET|utf-?8|(?:us-)?ascii)([\w-]+)', re.MULTILINE | re.I
)
_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_LINE = re.compile(
    r"\s*+(?P<obsolete>#~)?\s*+(?P<keyword>msgctxt|msgid_plural|msgid|msgstr(?:\[\d{1,2}\])?)?"
    rf"\s*+(?P<strings>(?:{_STRING.pattern}\s*+)*+)"
)
_ESCAPE = re.compile(r"((?:\\[0-7]{1,3}|\\x[\dA-Fa-f]{1,2})++)|\\(.)")
_ESCAPED = {letter: character for character, letter in ESCAPES.items()}
# Each keyword, with those that may come just before it in an entry.
_FOLLOWS = {"msgctxt": {""}, "msgid": {"", "msgctxt"}, "msgid_plural": {"msgid"}, "msgstr": {"msgid"}}
_FOLLOWS |= {"msgstr[n]": {"msgid_plural", "msgstr[n]"}}


def encoding_flag(start: bytes, flag: str) -> str:
    """--encoding for a file that starts so. Its header's charset comes first."""
    declared = _CHARSET.search(start)
    return f"*={declared[1].decode()}" if declared else flag


def read_catalogue(original: Original) -> Catalogue:
    text = replace(original, encoding=encoding_flag(original.data[:HEADER_BYTES], original.encoding)).text()
    return parse(io.StringIO(text, newline=""), original.path)


def parse(lines: Iterable[str], path: Path) -> Catalogue:
    parser = _Parser(path)
    for line in lines:
        parser.take(line)
    return parser.finished()


class _Parser:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: list[Entry] = []
        self._lead: list[str] = []  # lines that belong to what comes next
        self._keyword = ""  # the last one, or none between entries
        self._number = 0
        self._newline = ""

    def take(self, line: str) -> None:
        self._number += 1
        self._newline = self._newline or line[len(line.rstrip("\r\n")) :] or "\n"
        line = line if line.endswith(("\r", "\n")) else line + self._newline
        found = _LINE.fullmatch(line)
        if found and (found["keyword"] or found["strings"]):
            self._take_field(found)
        elif line.isspace() or line.lstrip().startswith("#"):
            self._lead.append(line)
        else:
            raise self._error("expected a comment, a keyword such as msgid, or text within quotes")

    def finished(self) -> Catalogue:
        if self._keyword and not self._keyword.startswith("msgstr"):
            raise self._error("the last entry has no msgstr")
        return Catalogue(self._entries, self._lead, self._newline or "\n")

    def _take_field(self, found: re.Match[str]) -> None:
        if found["keyword"]:
            self._begin_field(found["keyword"], bool(found["obsolete"]))
        elif found["obsolete"] and not (self._keyword and self._entries[-1].is_obsolete):
            self._lead.append(found[0])
            return
        elif not self._keyword:
            raise self._error("text without a keyword")
        field = self._entries[-1].fields[self._keyword]
        field.lines += [*self._lead, found[0]]
        field.text += "".join(_ESCAPE.sub(self._unescaped, string) for string in _STRING.findall(found["strings"]))
        self._lead = []
        if len(field.text) > MAX_LINE:
            raise XConstError(f"{self._path}, line {self._number}: longer than the limit of {MAX_LINE:,} characters.")

    def _begin_field(self, keyword: str, is_obsolete: bool) -> None:
        if keyword in ("msgctxt", "msgid") and self._keyword.startswith("msgstr"):
            self._keyword = ""
        if not self._keyword:
            self._entries.append(Entry(self._number, self._lead, is_obsolete=is_obsolete))
            self._lead = []
        fields = self._entries[-1].fields
        if _kind(self._keyword) not in _FOLLOWS[_kind(keyword)] or keyword in fields:
            raise self._error(f"{keyword} can't follow {self._keyword or 'the start of the file'}")
        fields[keyword] = Field("", [])
        self._keyword = keyword

    def _unescaped(self, escape: re.Match[str]) -> str:
        if not escape[1]:
            return _ESCAPED.get(escape[2], escape[0])
        try:
            return codecs.decode(escape[1], "unicode_escape").encode("latin-1").decode()
        except UnicodeError:
            raise self._error(f"the escapes {escape[1][:40]} are not UTF-8") from None

    def _error(self, cause: str) -> XConstError:
        return XConstError(f"{self._path}, line {self._number}: not a valid PO file: {cause}.")


def _kind(keyword: str) -> str:
    return "msgstr[n]" if keyword.endswith("]") else keyword
