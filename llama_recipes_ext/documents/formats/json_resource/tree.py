"""JSON as a tree that keeps its spelling: spaces, escapes and numbers are written as they were read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from llama_recipes_ext.documents.lines import MAX_LINE, MAX_NESTING
from llama_recipes_ext.errors import XConstError

_TOKEN = re.compile(r'(\s*+)("(?:[^"\\]++|\\.)*+"|[\w.+-]++|.)', re.DOTALL)
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_CLOSERS = {"{": "}", "[": "]"}


@dataclass(slots=True)
class Node:
    """A value, with what stands around it in its object or array."""

    line: int
    token: str  # a scalar as written, or the opening bracket
    text: str | None = None  # of a string
    children: list["Node"] = field(default_factory=list)
    key: str = ""  # in an array, its position
    before: str = ""  # the space before its key
    spelled_key: str = ""
    colon: str = ""  # with the space around it
    after: str = ""  # the space before its comma
    inner_end: str = ""  # the space before its closing bracket

    @property
    def is_object(self) -> bool:
        return self.token == "{"

    def by_key(self) -> dict[str, "Node"]:
        return {child.key: child for child in self.children}

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text, self.token = text, json.dumps(text, ensure_ascii=False)

    def renamed(self, key: str) -> "Node":
        return replace(self, key=key, spelled_key=json.dumps(key, ensure_ascii=False))

    def written(self) -> str:
        inside = ",".join(child.written() for child in self.children) + self.inner_end + _CLOSERS.get(self.token, "")
        return self.before + self.spelled_key + self.colon + self.token + inside + self.after


def parse(text: str, path: Path) -> Node:
    try:
        json.loads(text, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        raise XConstError(f"{path}, line {error.lineno}: not valid JSON: {error.msg.removesuffix(' at')}.") from None
    except RecursionError:
        raise XConstError(f"{path}: nested deeper than the limit of {MAX_NESTING} levels.") from None
    body = text.rstrip()
    parser = _Parser(body, path)
    space, token = parser.take()
    return replace(parser.value(token, 1), before=space, after=text[len(body) :])


class _Parser:
    """Of a text that is known to be valid."""

    def __init__(self, text: str, path: Path) -> None:
        self._tokens: Iterator[re.Match[str]] = _TOKEN.finditer(text)
        self._path = path
        self._line = 1

    def take(self) -> tuple[str, str]:
        space, token = next(self._tokens).groups()
        self._line += space.count("\n")
        return space, token

    def value(self, token: str, depth: int) -> Node:
        node = Node(self._line, token)
        if token in _CLOSERS:
            if depth > MAX_NESTING:
                raise self._error(f"nested deeper than the limit of {MAX_NESTING} levels")
            self._fill(node, depth)
        elif token.startswith('"'):
            node.text = self._string(token)
        return node

    def _fill(self, node: Node, depth: int) -> None:
        space, token = self.take()
        while token != _CLOSERS[node.token]:
            child = self._member(token, depth) if node.is_object else self.value(token, depth + 1)
            child.before = space
            child.key = child.key if node.is_object else str(len(node.children))
            node.children.append(child)
            space, token = self.take()
            if token == ",":
                child.after = space
                space, token = self.take()
        node.inner_end = space

    def _member(self, spelled_key: str, depth: int) -> Node:
        colon = "".join(self.take())
        space, token = self.take()
        child = self.value(token, depth + 1)
        child.key, child.spelled_key, child.colon = self._string(spelled_key), spelled_key, colon + space
        return child

    def _string(self, token: str) -> str:
        text = json.loads(token)
        if len(text) > MAX_LINE:
            raise self._error(f"a text is longer than the limit of {MAX_LINE:,} characters")
        if _HALF_CHARACTER.search(text):
            raise self._error("a \\u escape gives only half of a character")
        return text

    def _error(self, cause: str) -> XConstError:
        return XConstError(f"{self._path}, line {self._line}: {cause}.")
