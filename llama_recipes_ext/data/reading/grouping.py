"""Which format each file has, and which files are translations of each other."""

import glob
import logging
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.registry import BY_ENDING
from llama_recipes_ext.data.reading.names import direction_in_name, folder_name, likely_language, split_language
from llama_recipes_ext.data.reading.rows import IGNORED, Source, UnknownLanguages, given_languages, given_pair
from llama_recipes_ext.documents.lines import plain_name, read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_language, find_regional, same_language, without_region
from llama_recipes_ext.languages.regions import meant

log = logging.getLogger(__name__)

_UNREADABLE = {
    **dict.fromkeys(["zip", "tar", "tgz", "7z", "rar", "bz2", "zst"], "Unpack it"),
    **dict.fromkeys(["xls", "xlsb", "ods", "numbers"], "Save it as xlsx or CSV"),
    **dict.fromkeys(["sdltm", "sgm", "pkl", "pickle"], "Export it as TMX, TSV or JSON"),
}
_PROGRAMS = (".sh", ".pl")  # also Serbo-Croatian and Polish


def suffix_of(path: Path) -> str:
    return Path(plain_name(path)).suffix[1:].lower()


def group_files(files: Mapping[Path, bool], settings: ReadingSettings) -> list[Source]:
    """`files` says of each whether the user named it, or it was found in a folder."""
    order = {path: position for position, path in enumerate(files)}
    formats = {path: _format(path, named, settings) for path, named in files.items()}
    sources = [_single(format, path) for path, format in formats.items() if format]
    flagged = [code for code in given_languages((), settings) if code != IGNORED]
    groups = _translations({path: files[path] for path in files if not formats[path]}, flagged)
    sources += [_aligned(members, settings) for members in groups]
    placed = {path for source in sources for path in source.paths}
    rest = [path for path in files if path not in placed]
    if len(rest) == len(flagged) > 1 and all(files[path] and not _has_tabs(path, settings) for path in rest):
        sources.append(_aligned(_labelled(rest, flagged), settings))
    else:
        sources += filter(None, (_left_over(path, files[path]) for path in rest))
    return sorted(sources, key=lambda source: min(order.get(path, len(order)) for path in source.paths))


def group_unaligned(files: Mapping[Path, bool], settings: ReadingSettings) -> list[Source]:
    """For when only the sentences are wanted: a file of one language needs no translation beside it."""
    alone = {path: language for path, named in files.items() if (language := _sole_language(path, named, settings))}
    others = group_files({path: named for path, named in files.items() if path not in alone}, settings)
    return [Source("aligned", (path,), (language,)) for path, language in alone.items()] + others


def _sole_language(path: Path, named: bool, settings: ReadingSettings) -> str | None:
    """From the file's name, or else from a --data_languages that gives just one."""
    if _format(path, named, settings):
        return None
    if split := _language_file(path):
        return None if split[0] in ("src", "tgt") else split[0]
    flagged = given_languages((), settings)
    return flagged[0] if len(flagged) == 1 and flagged[0] != IGNORED and (named or suffix_of(path) == "txt") else None


def _format(path: Path, named: bool, settings: ReadingSettings) -> str | None:
    """The format of a file that holds both sides itself."""
    suffix = suffix_of(path)
    if suffix in _UNREADABLE:
        raise XConstError(f"{path} can't be read. {_UNREADABLE[suffix]}, or leave it out of the data.")
    if not path.is_file():
        raise XConstError(f"{path} is not a regular file. Data is read more than once, so a pipe will not do.")
    if suffix == "txt" and not _has_tabs(path, settings):
        return None
    return "xml" if suffix == "xml" and named else BY_ENDING.get(suffix)


def _translations(files: Mapping[Path, bool], flagged: Sequence[str]) -> list[list[tuple[str, Path]]]:
    """Files whose names differ only by language. Naming one brings the others, or those of the `flagged` languages."""
    groups: dict[str, list[tuple[str, Path]]] = {}
    for path in files:
        if split := _language_file(path):
            groups.setdefault(split[1], []).append((split[0], path))
    named = [split[0] for path in files if files[path] and (split := _language_file(path))]
    all_are_named = len(flagged) > 1 and sorted(map(without_region, named)) == sorted(map(without_region, flagged))
    for members in groups.values():
        language, path = members[0]
        if len(members) == 1 and files[path] and not all_are_named:
            siblings = with_siblings(path)
            wanted = {own for code in (*flagged, "src", "tgt") for own in meant(code, dict(siblings))}
            narrows = len(flagged) > 1 and language in wanted - {"src", "tgt"}
            members[:] = [(code, other) for code, other in siblings if not narrows or code in wanted]
    return [members for members in groups.values() if len(members) > 1]


def _language_file(path: Path) -> tuple[str, str] | None:
    if suffix_of(path) == "xml":
        return None
    if path.suffix in _PROGRAMS:
        with path.open("rb") as stream:
            if stream.read(2) == b"#!":
                return None
    return split_language(path)


def _single(format: str, path: Path) -> Source:
    if direction := direction_in_name(path):
        return Source(format, (path,), (direction.src, direction.tgt))
    if format in ("po", "xml"):  # de.po, messages.de.xlf, de/LC_MESSAGES/app.po
        words = [Path(plain_name(path)).stem.rpartition(".")[2], folder_name(path)]
        return Source(format, (path,), tuple(filter(None, map(likely_language, words)))[:1])
    return Source(format, (path,))


def _has_tabs(path: Path, settings: ReadingSettings) -> bool:
    head = list(islice(filter(str.strip, read_lines(path, settings.encoding)), 50))
    return sum("\t" in line.strip() for line in head) * 2 > len(head)


def with_siblings(path: Path) -> list[tuple[str, Path]]:
    """A file of one language and its translations, each with its language."""
    if not (own := _language_file(path)):
        return []
    found = map(Path, sorted(glob.glob(glob.escape(own[1]).replace("[*]", "*"))))  # noqa: PTH207
    paths = (path if other == path.absolute() else other for other in found if other.is_file())
    return [(split[0], other) for other in paths if (split := _language_file(other)) and split[1] == own[1]]


def _labelled(paths: Sequence[Path], flagged: Sequence[str]) -> list[tuple[str, Path]]:
    """The flag's languages go to the files in order, except to one whose name has its own."""
    named = {path: split[0] for path in paths if (split := _language_file(path))}
    taken = {code: meant(code, named.values()) for code in flagged}
    own = {path: code for path, code in named.items() if any(code in each for each in taken.values())}
    unused = (code for code in flagged if not taken[code])
    return [(own.get(path) or next(unused, flagged[0]), path) for path in paths]


def _aligned(members: Sequence[tuple[str, Path]], settings: ReadingSettings) -> Source:
    direction = direction_in_name(members[0][1])
    pair = given_pair((direction.src, direction.tgt) if direction else (), settings)
    sides = dict(zip(("src", "tgt"), pair, strict=True)) if pair else {}
    paths: dict[str, Path] = {}
    for side, path in members:
        language = sides.get(side, side)
        if language in ("src", "tgt"):
            raise UnknownLanguages(path, "Give --data_languages SOURCE,TARGET.")
        if paths.setdefault(language, path) != path:
            raise XConstError(f"{paths[language]} and {path} hold the same language. Leave one out of the data.")
    return Source("aligned", tuple(paths.values()), tuple(paths))


def _left_over(path: Path, named: bool) -> Source | None:
    """A file of no known format, or of one language with no translation beside it."""
    suffix, split = suffix_of(path), _language_file(path)
    if split and suffix != "sh" and not (named and suffix == "txt"):
        raise XConstError(
            f"{path} has no translation beside it: no other language's file matches {split[1]}. "
            "If it has another name, give both files and --data_languages."
        )
    if named or (suffix == "txt" and direction_in_name(path)):
        return _single("tsv", path)
    log.warning("%s is left out: its name shows no language and no known format.", path)
    return None


def named_direction(path: Path) -> Direction | None:
    """The direction in NAME.src-tgt.LANG. Small languages count too, which `direction_in_name` would doubt."""
    own = find_language(suffix_of(path))
    for token in reversed(path.name.split(".")[:-1]):
        src, tgt = (find_regional(side) for side in token.split("-")) if token.count("-") == 1 else (None, None)
        if src and tgt and not same_language(src, tgt) and own in (without_region(src), without_region(tgt)):
            return Direction(src, tgt)
    return direction_in_name(path)
