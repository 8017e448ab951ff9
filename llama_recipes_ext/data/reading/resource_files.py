"""Which JSON files hold one language's texts by key, and which of those are translations of each other."""

import glob
import json
from collections.abc import Mapping
from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.reading.grouping import suffix_of
from llama_recipes_ext.data.reading.names import direction_in_name, likely_language, split_language
from llama_recipes_ext.data.reading.rows import IGNORED, Source, given_languages
from llama_recipes_ext.documents.formats.target_language import is_language
from llama_recipes_ext.documents.lines import open_text, plain_name, wrong_encoding
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language

_START = 1 << 20  # characters, which hold any record


def resource_sources(files: Mapping[Path, bool], settings: ReadingSettings) -> list[Source]:
    """`files` says of each whether the user named it. Naming just one of a set brings the others."""
    groups: dict[str, list[tuple[str, Path]]] = {}
    for path in files:
        if (split := _split(path)) and _is_resource(path, split[0], settings.encoding):
            groups.setdefault(split[1], []).append((split[0], path))
    flagged = [code for code in given_languages((), settings) if code != IGNORED]
    sources = []
    for pattern, members in groups.items():
        first = members[0][1]
        if len(members) == 1 and files[first]:
            others = [(code, path) for code, path in resource_siblings(first) if path != first.absolute()]
            members += [
                each for each in others if len(flagged) < 2 or any(is_language(each[0], code) for code in flagged)
            ]
        if len(members) == 1:
            raise XConstError(f"{first} has no translation beside it: no other language's file matches {pattern}.")
        sources.append(Source("resources", tuple(path for _, path in members), tuple(code for code, _ in members)))
    return sources


def resource_siblings(path: Path) -> list[tuple[str, Path]]:
    """The files whose names differ from this one's at most by language, each with its language."""
    own = _split(path)
    found = _matching(own[1]) if own else []
    return [(split[0], other) for other in found if own and (split := _split(other)) and split[1] == own[1]]


def _matching(pattern: str) -> list[Path]:
    found = sorted(glob.glob(glob.escape(pattern).replace("[*]", "*")))  # noqa: PTH207 (absolute patterns)
    return [path for path in map(Path, found) if path.is_file()]


def _split(path: Path) -> tuple[str, str] | None:
    """As `split_language`, for which `.arb` would be Arabic, and `de/nav.json` Navajo."""
    if suffix_of(path) not in ("json", "arb") or direction_in_name(path) or not path.is_file():
        return None
    path = path.absolute()
    by_folder = str(path.parent.parent / "*" / path.name)
    language = likely_language(path.parent.name)
    if language and any(other != path and likely_language(other.parent.name) for other in _matching(by_folder)):
        return language, by_folder
    stem = Path(plain_name(path)).stem
    split = split_language(path.with_name(f"{stem}.json"))
    if not split or split[0] in ("src", "tgt"):
        return None
    return split[0], split[1].removesuffix(".json") + path.name.removeprefix(stem)


def _is_resource(path: Path, language: str, encoding: str) -> bool:
    """One object, unless it is a record of a corpus."""
    with open_text(path, encoding) as text:
        try:
            start = text.read(_START).lstrip("\ufeff").strip()
        except UnicodeError:
            raise wrong_encoding(path, encoding) from None
    if not start.startswith("{"):
        return False
    try:
        first, end = json.JSONDecoder(parse_int=str, strict=False).raw_decode(start)
    except (ValueError, RecursionError):
        return True  # longer than a record, or else its reader will say what is wrong
    fields = first["translation"] if isinstance(first.get("translation"), dict) else first
    are_languages = len(fields) > 1 and all(map(find_language, fields))
    is_record = "input_lang" in fields or (are_languages and any(is_language(key, language) for key in fields))
    return end == len(start) and not is_record
