"""Test sets, and the folders of translations that answer them line by line."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.registry import BY_ENDING
from llama_recipes_ext.data.reading.corpus import check_directions, read_sources, routes
from llama_recipes_ext.data.reading.grouping import named_direction, suffix_of
from llama_recipes_ext.data.reading.names import split_language
from llama_recipes_ext.data.reading.regions import Regions
from llama_recipes_ext.data.reading.rows import Skip
from llama_recipes_ext.data.reading.testset_layouts import Part
from llama_recipes_ext.data.reading.testset_names import parts_of, short_name
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import (
    Direction,
    has_region,
    same_language,
)
from llama_recipes_ext.languages.regions import directions_meant, languages_of


@dataclass(frozen=True)
class Segments:
    direction: Direction
    sources: list[str]
    references: list[str]
    stated: Direction | None = field(default=None, compare=False)  # with a lone region too, to ask a model for it
    other_references: list[list[str]] = field(default_factory=list)

    @property
    def size(self) -> int:
        """`score` may be given no sources, or no references."""
        return len(self.sources or self.references)

    @property
    def all_references(self) -> list[list[str]]:
        return [self.references, *self.other_references]


@dataclass(frozen=True)
class TestSet:
    __test__ = False  # not a pytest class

    name: str
    segments: dict[Direction, Segments]


def load_testset(
    name_or_path: str,
    directions: Sequence[str | Direction] = (),
    limit: int | None = None,
    reading: ReadingSettings | None = None,
    known: Collection[str] = (),
) -> TestSet:
    """Load a test set by its name or path, in the directions' order.

    `limit` keeps the first segments of each direction. A `Direction`, as stored translations have it, keeps its name.
    A typed region that the test set does not state keeps its name if it is among a model's `known` languages.
    """
    name, reading = str(name_or_path), reading or ReadingSettings()
    wanted = [Direction.parse(each) if isinstance(each, str) else each for each in directions]
    plain = list(dict.fromkeys(direction.without_regions() for direction in wanted))
    regions = Regions(reading, languages_of(wanted))
    found, offered = _read(parts_of(name, plain, reading), set(plain), limit, reading, regions)
    meant = directions_meant(wanted, regions.languages)
    check_directions(meant, offered - (set(meant) - found.keys()), f"The test set {name}")
    if not found:
        raise XConstError(f"The test set {name} holds no segments.")
    _check_one_answer([each for each in directions if isinstance(each, Direction)], regions.languages, name)
    segments = {}
    for given, asked in zip(directions, wanted, strict=True) if wanted else ((way, way) for way in sorted(found)):
        kept = languages_of([asked]) if isinstance(given, Direction) else set(known) - regions.codes.keys()
        for own in directions_meant([asked], regions.languages):
            sides = ((asked.src, own.src), (asked.tgt, own.tgt))
            direction = Direction(*(typed if has_region(typed) and typed in kept else code for typed, code in sides))
            stated = Direction(regions.stated(direction.src), regions.stated(direction.tgt))
            segments[direction] = replace(found[own], direction=direction, stated=stated)
    return TestSet(short_name(name), segments)


def _check_one_answer(stored: Iterable[Direction], languages: set[str], name: str) -> None:
    for direction in stored:
        if len(choices := directions_meant([direction], languages)) > 1:
            raise XConstError(
                f"The test set {name} has {' and '.join(map(str, choices))}, and the translations are named "
                f"{direction}. Put the region in their file's name, or give --join_regions if they answer all of them."
            )


def _read(
    parts: list[Part],
    plain: set[Direction],
    limit: int | None,
    reading: ReadingSettings,
    regions: Regions,
) -> tuple[dict[Direction, Segments], set[Direction]]:
    """The segments in any region of the `plain` directions, or in all if there are none; and every direction seen."""
    found: dict[Direction, Segments] = {}
    is_wanted: dict[Direction, bool] = {}
    for number, row in read_sources([part.source for part in parts], reading, regions):
        if isinstance(row, Skip):
            continue
        source, directed, reference = parts[number]
        for direction, first, second in routes(row.languages, directed or row.directed):
            if direction not in is_wanted:
                is_wanted[direction] = not plain or direction.without_regions() in plain
            # Blank lines of line-aligned files keep their place, as they do in a system's output.
            usable = source.format == "aligned" or (row.texts[first] and row.texts[second])
            if usable and is_wanted[direction]:
                segments = found.get(direction) or found.setdefault(direction, Segments(direction, [], []))
                if reference > len(segments.other_references):
                    segments.other_references.append([])
                if limit is None or len(segments.all_references[reference]) < limit:
                    segments.sources.extend([] if reference else [row.texts[first]])
                    segments.all_references[reference].append(row.texts[second])
    for segments in found.values():
        if any(len(lines) != segments.size for lines in segments.other_references):
            raise XConstError(f"Only some of the {segments.direction} files have several references. Name one file.")
    return found, set(is_wanted)


def hypothesis_path(folder: Path, direction: Direction) -> Path:
    return folder / f"test.{direction}.{direction.tgt}"


def find_hypotheses(folder: Path) -> dict[Direction, Path]:
    """The files named NAME.src-tgt.tgt, by direction."""
    if not folder.is_dir():
        raise XConstError(f"There is no folder {folder}. It should hold translations named like test.de-en.en.")
    found: dict[Direction, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or not path.is_file() or BY_ENDING.get(suffix_of(path), "tsv") != "tsv":
            continue
        split = split_language(path)
        direction = split and named_direction(path)
        if split and direction and same_language(split[0], direction.tgt) and found.setdefault(direction, path) != path:
            raise XConstError(f"{found[direction]} and {path} both translate {direction}. Keep one in the folder.")
    return dict(sorted(found.items()))
