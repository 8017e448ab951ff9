"""A catalogue as entries that keep their lines, so that whatever is not changed is written as it was read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

# GNOME's messages and KDE's contexts, whose translation is a list of people.
_CREDITS = {"translator-credits", "translator_credits", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS"}
_CREDITS |= {"ROLES_OF_TRANSLATORS", "CREDIT_FOR_TRANSLATORS"}
ESCAPES = {"\\": "\\", '"': '"', "\n": "n", "\t": "t", "\r": "r", "\a": "a", "\b": "b", "\f": "f", "\v": "v"}
_ESCAPING = str.maketrans({character: f"\\{letter}" for character, letter in ESCAPES.items()})
_WIDTH = 79
_WHOLE_LINE = re.compile(r".*\n|.+")
_WRAPPED_LINE = re.compile(r".{0,75}\n|.{1,77}\Z|.{0,76} |[^ \n]+[ \n]?")

Key = tuple[str | None, str]


@dataclass(slots=True)
class Field:
    text: str
    lines: list[str]


@dataclass(slots=True)
class Entry:
    line: int
    lead: list[str]  # the blank lines and comments before it
    fields: dict[str, Field] = field(default_factory=dict)  # by keyword: `msgid`, `msgstr[0]`
    is_obsolete: bool = False

    def text(self, keyword: str) -> str:
        return self.fields[keyword].text if keyword in self.fields else ""

    @property
    def key(self) -> Key:
        return self.text("msgctxt") if "msgctxt" in self.fields else None, self.text("msgid")

    @property
    def is_header(self) -> bool:
        return self.key == (None, "") and not self.is_obsolete

    @property
    def is_plural(self) -> bool:
        return "msgid_plural" in self.fields

    @property
    def is_credits(self) -> bool:
        return not _CREDITS.isdisjoint(self.key)

    @property
    def translations(self) -> dict[str, Field]:
        return {keyword: each for keyword, each in self.fields.items() if keyword.startswith("msgstr")}

    @property
    def is_translated(self) -> bool:
        return any(each.text for each in self.translations.values())

    @property
    def flags(self) -> list[str]:
        return [flag.strip() for line in self.lead if is_comment(line, ",") for flag in _flags_in(line)]

    def set_translations(self, translations: dict[str, Field]) -> None:
        self.fields = {keyword: each for keyword, each in self.fields.items() if not keyword.startswith("msgstr")}
        self.fields |= translations

    def set_fuzzy(self, is_fuzzy: bool, newline: str) -> None:
        if is_fuzzy == ("fuzzy" in self.flags):
            return
        flags = ["fuzzy", *self.flags] if is_fuzzy else [flag for flag in self.flags if flag != "fuzzy"]
        # Flags come after the other comments, and before the previous msgid.
        place = next((place for place, line in enumerate(self.lead) if is_comment(line, ",|")), len(self.lead))
        later = [line for line in self.lead[place:] if not is_comment(line, ",")]
        self.lead[place:] = [f"#, {', '.join(flags)}{newline}", *later] if flags else later

    def lines(self) -> list[str]:
        return [*self.lead, *(line for each in self.fields.values() for line in each.lines)]


@dataclass
class Catalogue:
    entries: list[Entry]
    end: list[str]  # the lines after the last entry
    newline: str

    @property
    def header_entry(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.is_header), None)

    @property
    def header(self) -> dict[str, str]:
        """By lower-case name."""
        entry = self.header_entry
        lines = (line.partition(":") for line in entry.text("msgstr").split("\n")) if entry else ()
        return {name.strip().lower(): value.strip() for name, _, value in lines}

    def messages(self) -> Iterable[Entry]:
        return (entry for entry in self.entries if not entry.is_header)

    def new_field(self, keyword: str, text: str, wrap: bool = True) -> Field:
        pieces = (_WRAPPED_LINE if wrap else _WHOLE_LINE).findall(text) or [""]
        strings = [f'"{piece.translate(_ESCAPING)}"' for piece in pieces]
        fits = len(strings) == 1 and len(keyword) + len(strings[0]) < _WIDTH
        lines = [f"{keyword} {strings[0]}"] if fits else [f'{keyword} ""', *strings]
        return Field(text, [line + self.newline for line in lines])

    def text(self) -> str:
        return "".join([*(line for entry in self.entries for line in entry.lines()), *self.end])


def is_comment(line: str, marks: str) -> bool:
    """`marks` are what may follow the #."""
    return line.lstrip().startswith(tuple(f"#{mark}" for mark in marks))


def _flags_in(line: str) -> list[str]:
    return re.findall(r"[^,\s][^,]*", line.lstrip()[2:])
