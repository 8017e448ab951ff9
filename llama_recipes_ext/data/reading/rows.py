"""What every file format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.documents.inline import is_only_code
from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_regional, has_region, parse_regional, same_language, without_region

IGNORED = "_"  # in --data_languages, a column that holds no language
UNTRANSLATED, NEEDS_REVIEW = "untranslated", "fuzzy or needs review"
OTHER_DIRECTION = "other direction"  # which the user asked to leave out


class Row(NamedTuple):
    """One segment in two or more languages. A directed row translates only from its first language."""

    languages: tuple[str, ...]
    texts: Sequence[str]
    directed: bool = False


class Skip(NamedTuple):
    """A row that its file marks as unfit to use."""

    reason: str


@dataclass(frozen=True)
class Source:
    """A file, or a group of line-aligned files, with the languages that its name gives."""

    format: str
    paths: tuple[Path, ...]
    languages: tuple[str, ...] = ()
    label: str = ""  # what to call it in messages, when its paths are in a cache

    @property
    def path(self) -> Path:
        return self.paths[0]


class UnknownLanguages(XConstError):
    """A file or sheet whose languages nothing names."""

    def __init__(self, place: object, remedy: str) -> None:
        super().__init__(f"{place}: can't tell which languages it holds. {remedy}")


def translated(languages: tuple[str, ...], texts: Sequence[str]) -> Row | Skip:
    """A row of a localisation file, where a side may be nothing but tags and placeholders."""
    if any(map(is_only_code, texts)):
        kept = ["" if is_only_code(text) else text for text in texts]
        return Row(languages, kept) if sum(map(bool, kept)) > 1 else Skip("only tags or placeholders")
    return Row(languages, texts)


def given_languages(named: tuple[str, ...], settings: ReadingSettings) -> tuple[str, ...]:
    """The languages of a file whose content names none.

    The flag may reorder the languages in a file's name or place them among other columns. It never replaces them,
    because it is given once for a whole folder.
    """
    flagged = tuple(word if word == IGNORED else parse_regional(word) for word in settings.data_languages)
    if not set(map(without_region, named)) <= set(map(without_region, flagged)):
        return named
    regions = {without_region(code): code for code in named if has_region(code) and code not in flagged}
    return tuple(regions.get(without_region(code), code) for code in flagged)


def given_pair(named: tuple[str, ...], settings: ReadingSettings) -> tuple[str, str] | None:
    languages = [code for code in given_languages(named, settings) if code != IGNORED]
    return (languages[0], languages[1]) if len(languages) == 2 else None


def bilingual_languages(
    src: str | None, tgt: str | None, named: tuple[str, ...], settings: ReadingSettings
) -> tuple[str | None, str | None]:
    """Fill in what an XLIFF or PO header leaves out. One language in the file's name is its target."""
    pair = given_pair(named, settings)
    if pair is None:
        return src, tgt or next(iter(named), None)
    is_reversed = same_language(tgt or "", pair[0]) or same_language(src or "", pair[1])
    first, second = pair[::-1] if is_reversed else pair
    return src or first, tgt or second


def language_at(place: object, text: str) -> str:
    """With its region. `Regions` decides later whether that stays."""
    code = find_regional(text)
    if code is None:
        raise XConstError(f"{place}: {text[:40]!r} is not a language. Use a code or a name, such as de or German.")
    return code


def too_long(place: object) -> XConstError:
    return XConstError(f"{place}: a text is longer than the limit of {MAX_LINE:,} characters.")
