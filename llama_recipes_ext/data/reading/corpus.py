"""The one reader of training, validation and test data."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.config.data import CorpusSettings, ReadingSettings
from llama_recipes_ext.data.formats.registry import FORMATS
from llama_recipes_ext.data.reading.discovery import find_sources
from llama_recipes_ext.data.reading.names import regions_in_name
from llama_recipes_ext.data.reading.regions import Regions
from llama_recipes_ext.data.reading.rows import OTHER_DIRECTION, Row, Skip, Source, given_languages
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import digest
from llama_recipes_ext.languages.codes import Direction, has_region, same_language, without_region
from llama_recipes_ext.languages.regions import BY_CONTENT, Naming, directions_meant, languages_of

log = logging.getLogger(__name__)

READER_VERSION = 3  # raised when the same files would give other pairs, so that caches are rebuilt
_FINGERPRINT_LAYOUT = 1
_LINE_BREAK = re.compile(r"[\r\n]+")

Route = tuple[Direction, int, int]  # with the positions of its source and target in a row
Tidy = Callable[[str], str]  # what is done to each text, in place of `one_line`


class Pair(NamedTuple):
    direction: Direction
    source: str
    target: str


class Corpus:
    """Sentence pairs, streamed in a fixed order. After a pass, `skipped` counts the rows left out, by reason."""

    def __init__(
        self,
        settings: CorpusSettings,
        may_lack_directions: bool = False,
        naming: Naming = BY_CONTENT,
        tidy: Tidy | None = None,
    ) -> None:
        self.settings, self.may_lack_directions = settings, may_lack_directions
        self._tidy = tidy
        self.directions = frozenset(map(Direction.parse, settings.directions))
        self.regions = Regions(settings, languages_of(self.directions), naming)
        self.skipped: Counter[str] = Counter()
        given_languages((), settings)  # a mistyped language is refused before anything is fetched

    @cached_property
    def sources(self) -> list[Source]:
        sources = find_sources(self.settings.data_path or ("paper-train",), self.settings)
        training, testing = ([s.path for s in sources if is_split(s.path, name)] for name in ("train", "(dev)?test"))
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
        offered: dict[tuple[tuple[str, ...], bool], tuple[Route, ...]] = {}  # each kind of row, with its wanted routes
        for _, row in read_sources(self.sources, self.settings, self.regions, self._tidy):
            if isinstance(row, Skip):
                self.skipped[row.reason] += 1
                continue
            if (kind := (row.languages, row.directed)) not in offered:
                offered[kind] = routes(*kind, self._wanted())
            if usable := self._usable(row, offered[kind]):
                yield row, usable
        if not self.may_lack_directions:
            check_directions(self._wanted(), (route[0] for kind in offered for route in routes(*kind)), "The data")

    def fingerprint(self) -> str:
        """Changes with the content and the flags that affect reading, and not with paths or dates."""
        content = content_of(self.sources)
        flags = [self.settings.data_languages, self.settings.data_columns, self.settings.encoding]
        flags += ["regions joined"] if self.settings.join_regions else []
        return digest(
            [_FINGERPRINT_LAYOUT, content, flags, sorted(map(str, self.directions)), self.may_lack_directions]
        )

    def cache_key(self) -> object:
        """Everything that decides the pairs. Stored work has the fingerprint, which therefore changes more rarely."""
        naming = self.regions.naming
        known = sorted(naming.known) if any(map(has_region, naming.known)) else []
        return [READER_VERSION, self.fingerprint(), list(map(named_regions, self.sources)), known, naming.only_known]

    def _wanted(self) -> frozenset[Direction]:
        return frozenset(directions_meant(self.directions, self.regions.languages))

    def _usable(self, row: Row, wanted: tuple[Route, ...]) -> tuple[Route, ...]:
        if wanted and all(row.texts):
            return wanted
        usable = tuple(route for route in wanted if row.texts[route[1]] and row.texts[route[2]])
        if len(row.languages) < 2 or (wanted and not usable):
            self.skipped["empty side"] += 1
        elif len(usable) < len(wanted):
            self.skipped["empty side, other languages kept"] += 1
        elif not wanted:
            self.skipped[OTHER_DIRECTION if routes(row.languages, False) else "same language"] += 1
        return usable


def content_of(sources: Iterable[Source]) -> list[object]:
    """What makes two sets of files the same data: their bytes, and what their names say but for `named_regions`."""
    return [[each.format, [*map(without_region, each.languages)], *map(file_digest, each.paths)] for each in sources]


def named_regions(source: Source) -> list[str]:
    """The file's own come before its folder's."""
    return [*filter(has_region, source.languages), *regions_in_name(source.path)]


def read_sources(
    sources: Sequence[Source], settings: ReadingSettings, regions: Regions, tidy: Tidy | None = None
) -> Iterator[tuple[int, Row | Skip]]:
    """Each row with the number of its source, under the codes that these sources together give its languages."""
    rows = ((number, row) for number, source in enumerate(sources) for row in read_source(source, settings, tidy))
    return regions.settled(rows)


def read_source(source: Source, settings: ReadingSettings, tidy: Tidy | None = None) -> Iterator[Row | Skip]:
    """A source's rows, with every text trimmed and on one line, and with the regions that it states."""
    named = None if settings.join_regions else tuple(named_regions(source))
    module = import_module(f"llama_recipes_ext.data.formats.{FORMATS[source.format][0]}")
    row = None
    for row in module.read(source, settings):
        if isinstance(row, Row):
            texts = list(map(tidy or one_line, row.texts))
            row = Row(_stated(row.languages, named), texts, row.directed)
        yield row
    if row is None:
        log.warning("%s has no rows.", source.label or source.path)


@lru_cache(maxsize=4096)
def _stated(languages: tuple[str, ...], named: tuple[str, ...] | None) -> tuple[str, ...]:
    """A plain language takes its region from the file's name. None drops every region."""
    if named is None:
        return tuple(map(without_region, languages))
    regions = {without_region(code): code for code in reversed(named) if code not in languages}
    return tuple(regions.get(code, code) for code in languages)


@lru_cache(maxsize=4096)
def routes(languages: tuple[str, ...], directed: bool, wanted: frozenset[Direction] = frozenset()) -> tuple[Route, ...]:
    """The directions that a row of these languages gives, limited to `wanted` unless that is empty."""
    return tuple(
        (Direction(src, tgt), source, target)
        for source, src in enumerate(languages[:1] if directed else languages)
        for target, tgt in enumerate(languages)
        if not same_language(src, tgt) and (not wanted or Direction(src, tgt) in wanted)
    )


def check_directions(wanted: Iterable[Direction], offered: Iterable[Direction], holder: str) -> None:
    known = sorted(set(offered))
    if missing := sorted(set(wanted).difference(known)):
        listed = ", ".join(map(str, known[:30])) + (", ..." if len(known) > 30 else "")
        raise XConstError(f"{holder} has no {', '.join(map(str, missing))}. It has {listed or 'no pairs'}.")


def is_split(path: Path, name: str) -> bool:
    """Whether the pattern `name` is a word of the file's name, or its folder's whole name."""
    return bool(re.fullmatch(name, path.parent.name) or re.search(rf"(?<![a-z]){name}(?![a-z])", path.name))


def one_line(text: str) -> str:
    if "\n" not in text and "\r" not in text:
        return text.strip()
    return " ".join(filter(None, map(str.strip, _LINE_BREAK.split(text))))
