"""The paragraphs, headings, cells and HTML blocks of a Markdown file, and where they lie."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from llama_recipes_ext.documents.formats.markdown.syntax import DEFINED
from llama_recipes_ext.documents.formats.prose.splicing import File, Span
from llama_recipes_ext.documents.lines import MAX_NESTING

# The parser drops whatever lies past its own limit, so ours comes first.
_PARSER = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING + 8}).enable("table")
_PARSER.use(admon_plugin).use(footnote_plugin, inline=False, move_to_end=False)
_PARSER.core.ruler.enableOnly(["normalize", "block"])
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*+(?:\r\n?|\n)(?=\S)[\s\S]*?[\r\n](?:\1|\.\.\.)[ \t]*+(?=[\r\n]|\Z)")


@dataclass(frozen=True, slots=True)
class Block:
    text: str  # without the indentation and quotation marks of what it lies in
    is_html: bool
    begins_line: bool  # so that a first `-` or `#` would be taken for markup
    line_starts: list[int]
    shifts: list[int]  # by line: from a position in the text to that in the file

    @property
    def whole(self) -> Span:
        return Span(0, len(self.text))

    def in_file(self, span: Span) -> Span:
        return Span(*(position + self.shifts[bisect_right(self.line_starts, position) - 1] for position in span))


def blocks_and_references(file: File) -> tuple[list[Block], dict[str, Any]]:
    front_matter = _FRONT_MATTER.match(file.text)
    skipped = bisect_right(file.line_starts, front_matter.end()) - 1 if front_matter else 0
    body = "\n" * skipped + file.text[front_matter.end() if front_matter else 0 :]
    found: dict[str, Any] = {}
    blocks = list(_blocks(file, _PARSER.parse(body, found)))
    return blocks, dict.fromkeys(found.get("references", ()), DEFINED)


def is_a_paragraph(text: str) -> bool:
    return [token.type for token in _PARSER.parse(text)] == ["paragraph_open", "inline", "paragraph_close"]


def _blocks(file: File, tokens: list[Token]) -> Iterator[Block]:
    position = 0
    for parent, token in pairwise([Token("", "", 0), *tokens]):
        if not token.map:
            continue
        line = token.map[0]
        position = max(position, file.line(line).start)
        if token.level > MAX_NESTING:
            raise file.error(position, f"lists and quotations are nested deeper than {MAX_NESTING} levels.")
        if token.type not in ("inline", "html_block") or parent.type == "admonition_title_open":
            continue
        is_cell = parent.type in ("th_open", "td_open")
        if is_cell or (token.type == "inline" and parent.markup.startswith("#")):
            text = token.content.replace("|", "\\|") if is_cell else token.content
            start = file.text.index(text, position)
            begins_line = is_cell and "|" not in file.text[position:start]
            position = start + len(text)
            yield Block(text, False, begins_line, [0], [start])
        else:
            yield _of_whole_lines(file, token, line)


def _of_whole_lines(file: File, token: Token, first_line: int) -> Block:
    text = token.content.rstrip("\n")
    line_starts, shifts = [], []
    position = 0
    for number, line in enumerate(text.split("\n"), first_line):
        line_starts.append(position)
        position += len(line)
        own = line.lstrip(" \t")  # the parser may have made spaces of a tab
        shifts.append(file.text.rindex(own, *file.line(number)) + len(own) - position)
        position += 1
    return Block(text, token.type == "html_block", True, line_starts, shifts)
