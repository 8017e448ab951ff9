"""The one reader of training, validation and test data."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.config.data import CorpusSettings, ReadingSettings
from llama_recipes_ext.data.formats.registry import FORMATS
from llama_recipes_ext.data.reading.discovery import find_sources
from llama_recipes_ext.data.reading.rows import OTHER_DIRECTION, Row, Skip, Source, given_languages
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import digest
from llama_recipes_ext.languages.codes import Direction

log = logging.getLogger(__name__)

READER_VERSION = 3  # raised when the same files would give other pairs, so that caches are rebuilt
_FINGERPRINT_LAYOUT = 1
_LINE_BREAK = re.compile(r"[\r\n]+")

Route = tuple[Direction, int, int]  # with the positions of its source and target in a row


class Pair(NamedTuple):
    direction: Direction
    source: str
    target: str


class Corpus:
    """Sentence pairs, streamed in a fixed order. After a pass, `skipped` counts the rows left out, by reason."""

    def __init__(self, settings: CorpusSettings, may_lack_directions: bool = False) -> None:
        self.settings, self.may_lack_directions = settings, may_lack_directions
        self.directions = frozenset(map(Direction.parse, settings.directions))
        self.skipped: Counter[str] = Counter()
        given_languages((), settings)  # a mistyped language is refused before anything is fetched

    @cached_property
    def sources(self) -> list[Source]:
        sources = find_sources(self.settings.data_path or ("paper-train",), self.settings)
        training, testing = ([s.path for s in sources if _is_split(s.path, name)] for name in ("train", "(dev)?test"))
        if training and testing:
            log.warning(
                "%s is read together with %s. To keep it for testing, narrow the path.", testing[0], training[0]
            )
        return sources

    def pairs(self) -> Iterator[Pair]:
        for row, usable in self.rows():
            texts = row.texts
            for direction, source, target in usable:
                yield Pair(direction, texts[source], texts[target])

    def rows(self) -> Iterator[tuple[Row, tuple[Route, ...]]]:
        """Each row once, with the directions that it trains."""
        self.skipped.clear()
        offered: set[tuple[tuple[str, ...], bool]] = set()
        for source in self.sources:
            for row in read_source(source, self.settings):
                if isinstance(row, Skip):
                    self.skipped[row.reason] += 1
                    continue
                offered.add((row.languages, row.directed))
                if usable := self._usable(row):
                    yield row, usable
        if not self.may_lack_directions:
            check_directions(self.directions, (route[0] for kind in offered for route in routes(*kind)), "The data")

    def fingerprint(self) -> str:
        """Changes with the content and the flags that affect reading, and not with paths or dates."""
        content = content_of(self.sources)
        flags = [self.settings.data_languages, self.settings.data_columns, self.settings.encoding]
        return digest(
            [_FINGERPRINT_LAYOUT, content, flags, sorted(map(str, self.directions)), self.may_lack_directions]
        )

    def _usable(self, row: Row) -> tuple[Route, ...]:
        wanted = routes(row.languages, row.directed, self.directions)
        if wanted and all(row.texts):
            return wanted
        usable = tuple(route for route in wanted if row.texts[route[1]] and row.texts[route[2]])
        if len(row.languages) < 2 or (wanted and not usable):
            self.skipped["empty side"] += 1
        elif len(usable) < len(wanted):
            self.skipped["empty side, other languages kept"] += 1
        elif not wanted:
            self.skipped[OTHER_DIRECTION if len(set(row.languages)) > 1 else "same language"] += 1
        return usable


def content_of(sources: Iterable[Source]) -> list[object]:
    """What makes two sets of files the same data: their bytes, and what their names say of them."""
    return [[source.format, source.languages, *map(file_digest, source.paths)] for source in sources]


def read_source(source: Source, settings: ReadingSettings) -> Iterator[Row | Skip]:
    """A source's rows, with every text trimmed and on one line."""
    module = import_module(f"llama_recipes_ext.data.formats.{FORMATS[source.format][0]}")
    row = None
    for row in module.read(source, settings):
        if isinstance(row, Row):
            texts = list(map(one_line, row.texts))
            row = Row(row.languages, texts, row.directed)
        yield row
    if row is None:
        log.warning("%s has no rows.", source.label or source.path)


@lru_cache(maxsize=4096)
def routes(languages: tuple[str, ...], directed: bool, wanted: frozenset[Direction] = frozenset()) -> tuple[Route, ...]:
    """The directions that a row of these languages gives, limited to `wanted` unless that is empty."""
    return tuple(
        (Direction(src, tgt), source, target)
        for source, src in enumerate(languages[:1] if directed else languages)
        for target, tgt in enumerate(languages)
        if src != tgt and (not wanted or Direction(src, tgt) in wanted)
    )


def check_directions(wanted: Iterable[Direction], offered: Iterable[Direction], holder: str) -> None:
    known = sorted(set(offered))
    if missing := sorted(set(wanted).difference(known)):
        listed = ", ".join(map(str, known[:30])) + (", ..." if len(known) > 30 else "")
        raise XConstError(f"{holder} has no {', '.join(map(str, missing))}. It has {listed or 'no pairs'}.")


def _is_split(path: Path, name: str) -> bool:
    return bool(re.fullmatch(name, path.parent.name) or re.search(rf"(?<![a-z]){name}(?![a-z])", path.name))


def one_line(text: str) -> str:
    if "\n" not in text and "\r" not in text:
        return text.strip()
    return " ".join(filter(None, map(str.strip, _LINE_BREAK.split(text))))
