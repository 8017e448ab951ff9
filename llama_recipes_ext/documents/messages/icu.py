"""The plural and select arguments of ICU MessageFormat. Everything else in a message stays text."""

import re
from dataclasses import dataclass

QUOTED = r"'(?:[{}#]+|\{\w{1,64}\})'"
_HEAD = r"\{\s*+(?P<name>[\w.]++)\s*+,\s*+(?P<kind>plural|selectordinal|select)\s*+,(?:\s*+offset:\s*+\d++)?"
_HAS_CHOICE = re.compile(_HEAD)
_TOKEN = re.compile(rf"''|{QUOTED}|{_HEAD}|\{{\{{[^{{}}]*+\}}\}}|\{{[^{{}}]*+\}}|[{{}}]")
_BRANCH = re.compile(r"(\s*+)(=-?[\d.]++|[\w-]++)(\s*+)\{")
_END = re.compile(r"\s*+\}")
_MAX_DEPTH = 7  # a plural counts twice, since a translation may have six branches for each of its own


@dataclass(frozen=True)
class Branch:
    lead: str  # the space before its selector
    gap: str  # and after it
    parts: "Parts"


@dataclass(frozen=True)
class Choice:
    name: str
    kind: str
    head: str  # as written: `{count, plural,`
    branches: dict[str, Branch]
    end: str


Parts = list[str | Choice]


def has_choice(text: str) -> bool:
    return bool(_HAS_CHOICE.search(text))


def parse(text: str) -> Parts:
    """Raises ValueError if a choice is malformed."""
    return _parts(text, 0, 0)[0] if has_choice(text) else [text]


def _parts(text: str, start: int, depth: int) -> tuple[Parts, int]:
    """Up to the end of the branch, or of the text at depth 0."""
    parts: Parts = []
    position = start
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token["kind"]:
            choice, position = _choice(text, token, depth)
            parts += [text[start : token.start()], choice]
            start = position
        elif token[0] == "}" and depth:
            return [*parts, text[start : token.start()]], position
        elif token[0] in ("{", "}"):
            raise ValueError("a brace has no partner")
    if depth:
        raise ValueError("a branch is not closed")
    return [*parts, text[start:]], len(text)


def _choice(text: str, head: re.Match[str], depth: int) -> tuple[Choice, int]:
    depth += 1 if head["kind"] == "select" else 2
    if depth > _MAX_DEPTH:
        raise ValueError("choices are nested too deeply")
    branches = {}
    position = head.end()
    while branch := _BRANCH.match(text, position):
        lead, selector, gap = branch.groups()
        if selector in branches:
            raise ValueError("a selector is repeated")
        parts, position = _parts(text, branch.end(), depth)
        branches[selector] = Branch(lead, gap, parts)
    end = _END.match(text, position)
    if not (end and branches):
        raise ValueError("a choice is not closed")
    return Choice(head["name"], head["kind"], head[0], branches, end[0]), end.end()
