"""Which row of a table is its header, when a glossary's rows can look just like one."""

from collections.abc import Iterable, Sequence

from langcodes import Language

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.formats.tables.columns import Columns, is_header
from llama_recipes_ext.data.reading.names import header_language, mentioned_language
from llama_recipes_ext.data.reading.rows import IGNORED, given_languages
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import has_region, language_name, without_region

TITLE_ROWS = 20
_LONGEST_CODE, _LONGEST_NAME = 3, 40
_MANY_SPEAKERS = 4_000_000
_ENGLISH_WORDS = {"am", "an", "as", "be", "he", "hi", "in", "is", "it", "my", "no", "or", "so", "to", "cat", "run"}
Cells = Sequence[str]


def header_position(rows: Sequence[Cells], named: tuple[str, ...], settings: ReadingSettings) -> int | None:
    """`named` are the languages in the file's name."""
    given, below_data = _plain(given_languages(named, settings)) - {IGNORED}, False
    for position, cells in enumerate(rows[:TITLE_ROWS]):
        if is_header(cells, settings, loosely=not below_data):
            # Below other rows, `to`, `zu` is not Tongan and Zulu, and `English`, `Deutsch` is a menu's entry.
            is_entry = below_data and (not given <= _languages(cells) or _mixes_spellings(cells))
            if not is_entry and not _is_english_word(cells, named):
                return position
        below_data = below_data or filled(cells) > 1
    return None


def check_first_header(cells: Cells, named: tuple[str, ...], place: str) -> None:
    if named and _are_codes(cells) and _languages(cells).isdisjoint(_plain(named)):
        raise XConstError(
            f"{place}: {', '.join(cells)} could be a header or a pair of words, since the name says "
            f"{'-'.join(named)}. Rename the file, or put a header with the languages' names above it."
        )


class LaterHeaders:
    """Finds the header of another file that was joined on. That would be written as the first one is."""

    def __init__(self, header: Cells, columns: Columns) -> None:
        self.columns = columns
        self.names = [header[index].strip() for index in columns.texts]
        languages = _plain(columns.languages)
        self.spellings = {name for name in self.names if without_region(_language(name) or "") in languages}
        self.has_codes = _are_codes(self.names)
        self.frames = sorted(map(_frame, self.names)) if all(map(mentioned_language, self.names)) else None

    def is_one(self, cells: Cells, at: str, number: int) -> bool:
        if len(cells[self.columns.texts[0]]) > _LONGEST_NAME:
            return False
        texts = [cells[index].strip() for index in self.columns.texts]
        is_alike = self._is_alike(texts)
        if not is_alike and self.spellings.isdisjoint(texts):
            return False
        languages, own = set(filter(None, map(_language, texts))), self.columns.languages
        if len(languages) < len(texts) or len(_plain(languages)) < len(_plain(own)):  # English, Englisch
            return False
        is_same_set = _plain(languages) == _plain(own) and all(code in own for code in filter(has_region, languages))
        if is_alike and (is_same_set or not self.has_codes):
            return True
        if is_alike:
            is_doubtful = not _is_english_word(texts, self.columns.languages) and all(map(_is_major, _plain(languages)))
        else:
            is_doubtful = set(texts) == set(self.names) or not is_same_set
        if is_doubtful:
            raise XConstError(
                f"{at} {number}: {', '.join(texts)} could be a new header or a pair of words. "
                "If it is a header, split the file there. If not, remove the row."
            )
        return False

    def _is_alike(self, texts: list[str]) -> bool:
        if self.has_codes:
            return _are_codes(texts)
        return bool(self.frames) and all(map(mentioned_language, texts)) and sorted(map(_frame, texts)) == self.frames


def filled(cells: Cells) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _languages(cells: Cells) -> set[str]:
    return _plain(found[0] for cell in cells if (found := header_language(cell.strip())))


def _plain(codes: Iterable[str]) -> set[str]:
    """Regions say nothing of whether a row is a header."""
    return set(map(without_region, codes))


def _are_codes(cells: Cells) -> bool:
    return all(len(cell) <= _LONGEST_CODE and cell.islower() and header_language(cell) for cell in cells)


def _language(cell: str) -> str | None:
    found = header_language(cell.strip())
    return found[0] if found else mentioned_language(cell)


def _frame(name: str) -> str:
    """What is left of `German phrase` without its language."""
    code = mentioned_language(name)
    return name.lower().replace(language_name(code).lower(), "") if code else name


def _is_major(code: str) -> bool:
    return Language.make(language=code).speaking_population() >= _MANY_SPEAKERS


def _mixes_spellings(cells: Cells) -> bool:
    """Whether some languages have their English names, and others their names in another language."""
    names = [cell.strip() for cell in cells if header_language(cell.strip()) and len(cell) > _LONGEST_CODE]
    return len({bool(mentioned_language(name)) for name in names}) > 1


def _is_english_word(cells: Cells, named: tuple[str, ...]) -> bool:
    """In `words.en-es.tsv`, the row `is`, `es` is not Icelandic and Spanish."""
    if "en" not in named or len(cells) != len(named) or _languages(cells) == _plain(named):
        return False
    return cells[named.index("en")].strip().lower() in _ENGLISH_WORDS
