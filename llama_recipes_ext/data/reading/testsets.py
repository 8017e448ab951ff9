"""Test sets, and the folders of translations that answer them line by line."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations, product
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.registry import BY_ENDING
from llama_recipes_ext.data.reading.corpus import check_directions, read_sources, routes
from llama_recipes_ext.data.reading.discovery import find_sources
from llama_recipes_ext.data.reading.grouping import suffix_of
from llama_recipes_ext.data.reading.names import direction_in_name, split_language
from llama_recipes_ext.data.reading.regions import Regions
from llama_recipes_ext.data.reading.rows import Skip, Source
from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.languages.codes import (
    Direction,
    find_language,
    find_regional,
    has_region,
    same_language,
    without_region,
)
from llama_recipes_ext.languages.regions import directions_meant, languages_of, regions_of

PAPER_LANGUAGES = ("cs", "de", "ru", "zh")
_NAMED = ("wmt22", "flores", "flores-dev", "paper")


@dataclass(frozen=True)
class Segments:
    direction: Direction
    sources: list[str]
    references: list[str]
    stated: Direction | None = field(default=None, compare=False)  # with a lone region too, to ask a model for it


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
    """Load `wmt22`, `flores`, `flores-dev`, `paper` (the first two together) or a path, in the directions' order.

    `limit` keeps the first segments of each direction. A `Direction`, as stored translations have it, keeps its name.
    A typed region that the test set does not state keeps its name if it is among a model's `known` languages.
    """
    name, reading = str(name_or_path), reading or ReadingSettings()
    wanted = [Direction.parse(each) if isinstance(each, str) else each for each in directions]
    plain = list(dict.fromkeys(direction.without_regions() for direction in wanted))
    regions = Regions(reading, languages_of(wanted))
    found, offered = _read(_sources(name, plain, reading), set(plain), limit, reading, regions)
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
    return TestSet(Path(name).absolute().name, segments)


def _check_one_answer(stored: Iterable[Direction], languages: set[str], name: str) -> None:
    for direction in stored:
        if len(choices := directions_meant([direction], languages)) > 1:
            raise XConstError(
                f"The test set {name} has {' and '.join(map(str, choices))}, and the translations are named "
                f"{direction}. Put the region in their file's name, or give --join_regions if they answer all of them."
            )


def _read(
    sources: list[tuple[Source, bool]],
    plain: set[Direction],
    limit: int | None,
    reading: ReadingSettings,
    regions: Regions,
) -> tuple[dict[Direction, Segments], set[Direction]]:
    """The segments in any region of the `plain` directions, or in all if there are none; and every direction seen."""
    found: dict[Direction, Segments] = {}
    is_wanted: dict[Direction, bool] = {}
    for number, row in read_sources([source for source, _ in sources], reading, regions):
        if isinstance(row, Skip):
            continue
        source, directed = sources[number]
        for direction, first, second in routes(row.languages, directed or row.directed):
            if direction not in is_wanted:
                is_wanted[direction] = not plain or direction.without_regions() in plain
            # Blank lines of line-aligned files keep their place, as they do in a system's output.
            usable = source.format == "aligned" or (row.texts[first] and row.texts[second])
            if usable and is_wanted[direction]:
                segments = found.get(direction) or found.setdefault(direction, Segments(direction, [], []))
                if limit is None or len(segments.sources) < limit:
                    segments.sources.append(row.texts[first])
                    segments.references.append(row.texts[second])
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
        direction = split and _named_direction(path)
        if split and direction and same_language(split[0], direction.tgt) and found.setdefault(direction, path) != path:
            raise XConstError(f"{found[direction]} and {path} both translate {direction}. Keep one in the folder.")
    return dict(sorted(found.items()))


def _named_direction(path: Path) -> Direction | None:
    """The direction in NAME.src-tgt.LANG. Small languages count too, which `direction_in_name` would doubt."""
    own = find_language(suffix_of(path))
    for token in reversed(path.name.split(".")[:-1]):
        src, tgt = (find_regional(side) for side in token.split("-")) if token.count("-") == 1 else (None, None)
        if src and tgt and not same_language(src, tgt) and own in (without_region(src), without_region(tgt)):
            return Direction(src, tgt)
    return direction_in_name(path)


def _sources(name: str, wanted: list[Direction], reading: ReadingSettings) -> list[tuple[Source, bool]]:
    """Each source with whether it goes only from its first language."""
    path = Path(name).expanduser()
    if name in _NAMED and not path.exists():
        return _named(name, wanted)
    if flores := _flores_files(path / "devtest") or _flores_files(path / "dev") or _flores_files(path):
        return _flores(flores, wanted, name)
    if not path.exists() and (hint := did_you_mean(name, _NAMED)) and name.replace("-", "").isalnum():
        raise XConstError(f"There is no test set or path {name}.{hint}")
    return [_in_named_direction(source) for source in find_sources([name], reading, split="test")]


def _named(name: str, wanted: list[Direction]) -> list[tuple[Source, bool]]:
    from llama_recipes_ext.data.fetching.datasets import fetch

    if name.startswith("flores"):
        return _flores(_flores_files(fetch("flores") / ("dev" if name == "flores-dev" else "devtest")), wanted, name)
    wmt = [_in_named_direction(source) for source in find_sources([str(fetch("wmt22"))], ReadingSettings())]
    others = [direction for direction in wanted if all(s.languages != (direction.src, direction.tgt) for s, _ in wmt)]
    return wmt + _named("flores", others) if name == "paper" and (others or not wanted) else wmt


def _in_named_direction(source: Source) -> tuple[Source, bool]:
    direction = _named_direction(source.path) if source.format == "aligned" else None
    codes = {without_region(code): code for code in source.languages}
    if direction is None or len(source.paths) != 2 or codes.keys() != languages_of([direction.without_regions()]):
        return source, False
    own = Direction(codes[without_region(direction.src)], codes[without_region(direction.tgt)])
    return _pair(dict(zip(source.languages, source.paths, strict=True)), own), True


def _flores_files(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.glob("*.devtest")) or sorted(folder.glob("*.dev"))
    return {code: path for path in paths if (code := find_regional(path.stem))}


def _flores(files: dict[str, Path], wanted: Iterable[Direction], name: str) -> list[tuple[Source, bool]]:
    """`wanted` has no regions, and brings all of each language's."""
    held = set(map(without_region, files))
    languages = PAPER_LANGUAGES if held >= set(PAPER_LANGUAGES) else sorted(held)
    directions = list(wanted) or [Direction(*pair) for pair in permutations(languages, 2)]
    if missing := languages_of(directions) - held:
        raise XConstError(f"The test set {name} has no {', '.join(sorted(missing))}. It has {', '.join(files)}.")
    pairs = (pair for each in directions for pair in product(regions_of(each.src, files), regions_of(each.tgt, files)))
    return [(_pair(files, Direction(*pair)), True) for pair in pairs]


def _pair(files: dict[str, Path], direction: Direction) -> Source:
    return Source("aligned", (files[direction.src], files[direction.tgt]), (direction.src, direction.tgt))
