"""The folders in which public test sets ship: FLORES-200, FLORES+, NTREX, WMT24++ and WMT's."""

import re
from collections.abc import Iterator
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.data.reading.names import likely_language
from llama_recipes_ext.data.reading.rows import Source
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_regional, without_region
from llama_recipes_ext.languages.regions import languages_of, regions_of

PAPER_LANGUAGES = ("cs", "de", "ru", "zh")
_FLORES_CODE = r"([a-z]{3}_[A-Z][a-z]{3}(?:_\w+)?)"
# Names of files that hold the same sentences in one language each. Of two for one language, the shorter name counts.
_ONE_LANGUAGE = [
    re.compile(r"(.+)\.devtest"),
    re.compile(r"(.+)\.dev"),
    re.compile(rf"dev(?:test)?\.{_FLORES_CODE}"),
    re.compile(rf"{_FLORES_CODE}\.(?:jsonl|parquet)"),
    re.compile(r"newstest2019-(?:src|ref)\.([\w-]+)\.txt"),
]
_WMT24PP = re.compile(r"en-(\w+)\.jsonl")
_WMT_SOURCE = re.compile(r"(.+)\.src\.([\w-]+?)(?:\.txt)?")
_WMT24_SOURCE = re.compile(r"((\w+)-(\w+))\.txt")


class AbsentLanguage(XConstError):
    """The test set is sound, but lacks a language that was asked for."""


class Part(NamedTuple):
    source: Source
    directed: bool = False  # it goes only from its first language
    reference: int = 0  # above 0 for a further translation of an earlier part's sources


def published_parts(path: Path, wanted: list[Direction], name: str) -> list[Part]:
    """Empty if the path has no such layout. `wanted` has no regions, and brings all of each language's."""
    for folder in (path / "devtest", path / "dev", path / "NTREX-128", path):
        if files := _language_files(folder):
            held = set(map(without_region, files))
            languages = PAPER_LANGUAGES if held >= set(PAPER_LANGUAGES) else sorted(held)
            return _among(files, wanted or [Direction(*pair) for pair in permutations(languages, 2)], name)
    if files := _wmt24pp_files(path):
        from_english = {Direction("en", without_region(code)) for code in files}
        return _among(files | {"en": min(files.values())}, wanted or sorted(from_english), name)
    return list(_wmt_parts(path))


def _language_files(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.glob("[!.]*"), key=lambda path: (-len(path.name), path.name))
    for pattern in _ONE_LANGUAGE:
        matches = ((pattern.fullmatch(path.name), path) for path in paths)
        if files := {code: path for match, path in matches if match and (code := find_regional(match[1]))}:
            return dict(sorted(files.items()))
    return {}


def _wmt24pp_files(path: Path) -> dict[str, Path]:
    matches = ((_WMT24PP.fullmatch(each.name), each) for each in ([path] if path.is_file() else path.glob("en-*")))
    files = {code: each for match, each in matches if match and (code := find_regional(match[1]))}
    return files if files and '"is_bad_source"' in next(read_lines(min(files.values())), "") else {}


def _among(files: dict[str, Path], directions: list[Direction], name: str) -> list[Part]:
    if missing := languages_of(directions) - set(map(without_region, files)):
        raise AbsentLanguage(
            f"The test set {name} has no {', '.join(sorted(missing))}. It has {', '.join(sorted(files))}."
        )
    pairs = (pair for each in directions for pair in product(regions_of(each.src, files), regions_of(each.tgt, files)))
    kind = "numbered" if min(files.values()).suffix in (".jsonl", ".parquet") else "aligned"
    return [Part(Source(kind, (files[src], files[tgt]), (src, tgt)), directed=True) for src, tgt in pairs]


def _wmt_parts(path: Path) -> Iterator[Part]:
    """References lie beside their sources, or in `references` beside `sources`."""
    folders = [path, path / "sources", path / "txt" / "sources"]
    for source in [path] if path.is_file() else sorted(file for folder in folders for file in folder.glob("[!.]*")):
        for languages, references in _references_of(source).items():
            for number, reference in enumerate(references):
                yield Part(Source("aligned", (source, reference), languages), True, number)


def _references_of(source: Path) -> dict[tuple[str, str], list[Path]]:
    """For `NAME.src.en`, each `NAME.ref.refA.de` and `NAME.ref.de`; for `sources/en-de.txt`, `en-de.refA.txt`."""
    if named := _WMT_SOURCE.fullmatch(source.name):
        pattern = rf"{re.escape(named[1])}\.ref\.(?:.+\.)??([\w-]+?)(?:\.txt)?"
    elif (named := _WMT24_SOURCE.fullmatch(source.name)) and source.absolute().parent.name == "sources":
        pattern = rf"{named[2]}-({named[3]})\.ref\w*\.txt"
    else:
        return {}

    def language(word: str) -> str | None:
        return find_regional(word) if word in re.split(r"[.-]", named[1]) else likely_language(word)

    found: dict[tuple[str, str], list[Path]] = {}
    for path in sorted({*source.absolute().parent.glob("*"), *source.absolute().parent.parent.glob("references/*")}):
        if (match := re.fullmatch(pattern, path.name)) and (src := language(named[2])) and (tgt := language(match[1])):
            found.setdefault((src, tgt), []).append(path)
    return found
