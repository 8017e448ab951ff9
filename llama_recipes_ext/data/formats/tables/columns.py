"""Which columns of a table, or keys of a record, hold which language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.reading.names import header_language, mentioned_language
from llama_recipes_ext.data.reading.rows import Row, UnknownLanguages, given_pair, language_at
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import language_name, without_region

SAMPLE_ROWS = 200
_SOURCE, _TARGET = "source|src|input|original|from|msgid", "target|tgt|trg|output|translation|reference|ref|to|msgstr"
_SIDES = [re.compile(rf"(?:{side})(?:[ _-]?(?:text|sentence|segment|string))?") for side in (_SOURCE, _TARGET)]
_SIDE_LANGUAGES = [
    re.compile(rf"(?:{side})[ _-]?(?:lang|language|locale)(?:[ _-]?code)?") for side in (_SOURCE, _TARGET)
]
# Language codes that are also usual names for bookkeeping columns. Their content decides.
_DOUBTFUL = re.compile(r"id|no|nr|to|ts|sn|sl|tl|os|cat|ind|per|run|est|lit|div")
_KEY = re.compile(r"[\W\d_]*|\S*(?:[\d_/@]|\w\.\w|[a-z][A-Z])\S*|\w+ \d+")


@dataclass(frozen=True)
class Columns:
    """The positions of the texts, with their languages or the positions of cells that name those."""

    texts: tuple[int, ...]
    languages: tuple[str, ...] = ()
    language_cells: tuple[int, ...] = ()

    def row(self, cells: Sequence[str], place: object, number: int) -> Row:
        texts = [cells[index] for index in self.texts]
        if not self.language_cells:
            return Row(self.languages, texts)
        at = f"{place} {number}"
        return Row(tuple(language_at(at, cells[index]) for index in self.language_cells), texts, directed=True)


def is_header(cells: Sequence[str], settings: ReadingSettings, loosely: bool = False) -> bool:
    """`loosely` also takes names that only mention a language."""
    names = [cell.strip() for cell in cells]
    if settings.data_columns and _chosen(names, settings):
        return True
    sides = [side for side in _find(_SIDES, names) if side is not None]
    others = (header_language(name) for index, name in enumerate(names) if index not in sides)
    languages = {without_region(found[0]) for found in others if found}
    if len(languages) + len(sides) >= 2 or (languages == {"en"} and "to" in names):
        return True
    return loosely and bool(_mentioned(names))


def find_columns(
    header: Sequence[str],
    sample: Sequence[Sequence[str]],
    named: tuple[str, ...],
    settings: ReadingSettings,
    place: str,
) -> Columns:
    """`sample` holds the first rows, and `named` the languages in the file's name."""
    names = [name.strip() for name in header]
    if chosen := _chosen(names, settings):
        return _distinct({index: _chosen_language(word, place) for index, word in chosen.items()}, names, place)
    (source, target), (src, tgt) = _find(_SIDES, names), _find(_SIDE_LANGUAGES, names)
    if source is not None and target is not None and src is not None and tgt is not None:
        return Columns((source, target), language_cells=(src, tgt))
    languages = _language_columns(names, sample, place)
    if source is not None and target is not None and len(languages.keys() - {source, target}) < 2:
        languages = {}  # beside `src` and `ref`, the column `mt` is not Maltese
    languages = languages if len(languages) >= 2 else _mentioned(names) or languages
    if len(languages) >= 2:
        return _distinct(languages, names, place)
    sides = [side for side in (source, target) if side is not None and side not in languages]
    pair = given_pair(named, settings)
    unused = [code for code in pair or () if without_region(code) not in map(without_region, languages.values())]
    if len(sides) == len(unused) == 2 - len(languages):
        return _distinct(languages | dict(zip(sides, unused, strict=True)), names, place)
    remedy = "--data_languages SOURCE,TARGET" if len(sides) + len(languages) == 2 else "--data_columns NAME=en,NAME=de"
    raise UnknownLanguages(place, f"Its columns are {', '.join(name[:40] for name in names[:20])}. Give {remedy}.")


def _mentioned(names: Sequence[str]) -> dict[int, str]:
    """In `English phrase`, `German phrase`. No pair of translations would name another language on each side."""
    found = {index: code for index, name in enumerate(names) if (code := mentioned_language(name))}
    return found if len(set(found.values())) >= 2 else {}


def _find(patterns: Sequence[re.Pattern[str]], names: Sequence[str]) -> list[int | None]:
    """For each pattern, the column that matches it. `ref` and `to` give way to a plainer name."""
    order = sorted(range(len(names)), key=lambda index: names[index].lower() in ("ref", "reference", "to", "from"))
    return [next((index for index in order if pattern.fullmatch(names[index].lower())), None) for pattern in patterns]


def _chosen(names: Sequence[str], settings: ReadingSettings) -> dict[int, str]:
    """The columns that --data_columns names, each with its language's spelling, if there are two or more."""
    positions = {name.casefold(): index for index, name in enumerate(names)}
    entries = [entry.rsplit("=", 1) for entry in settings.data_columns]
    chosen = {positions[key]: entry[-1] for entry in entries if (key := entry[0].strip().casefold()) in positions}
    return chosen if len(chosen) >= 2 else {}


def _chosen_language(word: str, place: str) -> str:
    found = header_language(word)
    return found[0] if found else language_at(f"{place}, --data_columns", word)


def _language_columns(names: Sequence[str], sample: Sequence[Sequence[str]], place: str) -> dict[int, str]:
    found = {index: match for index, name in enumerate(names) if (match := header_language(name))}
    sure = [index for index, (_, word) in found.items() if not _DOUBTFUL.fullmatch(word)]
    if len(sure) == 3 and any(found[index][1] == "mt" for index in sure):
        raise XConstError(
            f"{place}: the column mt could be Maltese or machine translation. Name the columns to read with "
            f"--data_columns, out of {','.join(names[index] for index in sure)}."
        )
    values = {index: [row[index].strip() for row in sample] for index in found}
    return {
        index: code
        for index, (code, word) in found.items()
        if index in sure or _holds_text(word, values[index], [values[other] for other in sure])
    }


def _holds_text(word: str, values: list[str], translations: list[list[str]]) -> bool:
    filled = [value for value in values if value]
    if not filled or fmean(bool(_KEY.fullmatch(value[:200])) for value in filled) > 0.5 or values in translations:
        return False
    if len(translations) < 2 or word in ("no", "sl", "tl"):
        return True
    # Keys can be words too, but they are not as long as the sentences beside them.
    words = fmean(len(value.split()) for value in filled)
    beside = [len(value.split()) for column in translations for value in column if value]
    return words > 1 and words >= fmean(beside or [0]) / 2


def _distinct(languages: dict[int, str], names: Sequence[str], place: str) -> Columns:
    codes = tuple(languages.values())
    if twice := next((code for code in codes if codes.count(code) > 1), None):
        clash = " and ".join(names[index] for index, code in languages.items() if code == twice)
        raise XConstError(f"{place}: the columns {clash} are both {language_name(twice)}. Choose with --data_columns.")
    return Columns(tuple(languages), codes)
