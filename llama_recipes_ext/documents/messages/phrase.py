"""One text of a message as the model sees it: with short stand-ins for whatever is not language."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.marking import Marked
from llama_recipes_ext.documents.messages.icu import QUOTED, Choice, Parts
from llama_recipes_ext.languages.codes import has_letters

_UNWRITABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STAND_IN = re.compile(r"(\{\w+\})")
_LAST_WORD = re.compile(r"([A-Za-z\d]{1,24})[^A-Za-z\d]{0,8}$")
_BY_POSITION = re.compile(r"%[^($<]*[A-Za-z]")


@dataclass(frozen=True)
class Dialect:
    """What the program that shows a message makes of its characters. Patterns have no capturing groups."""

    pipes: bool = False  # they separate plural forms
    hidden: tuple[str, ...] = ()  # patterns of syntax that `CODE` does not know, which gets stand-ins
    kept: tuple[str, ...] = ()  # patterns that must match the same in a translation
    escape: Callable[[str, str], str] = lambda source, translation: translation

    def for_icu(self, in_plural: bool) -> "Dialect":
        hidden = (rf"(?<!'){QUOTED}", *["#"] * in_plural)
        return replace(self, hidden=hidden, kept=(*self.kept, "[{}]"), escape=_without_apostrophes)


class Phrase:
    def __init__(self, parts: Parts, dialect: Dialect, count_name: str = "") -> None:
        self.dialect = dialect
        self.stand_ins: dict[str, str | Choice] = {}
        self._taken = {name for part in parts if isinstance(part, str) for name in _STAND_IN.findall(part)}
        self._names: dict[str, str] = {}
        self.text = "".join(self._shown(parts, count_name))
        self.marked = Marked.of_text(self.text)

    @property
    def has_words(self) -> bool:
        return has_letters(CODE.sub("", self.text))

    def can_hold(self, translation: str) -> bool:
        text = self.restored(translation)
        if not set(_UNWRITABLE.findall(text)) <= set(self.text):
            return False
        source, target = self._unhidden(self.text), self._unhidden(text)
        return all(_syntax(each, source) == _syntax(each, target) for each in self.dialect.hidden + self.dialect.kept)

    def restored(self, translation: str) -> str:
        """With its long codes again, but still with this class's stand-ins."""
        return self.dialect.escape(self.text, self.marked.restored(translation))

    def parts(self, text: str) -> Parts:
        return [self.stand_ins.get(part, part) for part in _STAND_IN.split(text)] if self.stand_ins else [text]

    def _unhidden(self, text: str) -> str:
        return "".join(part if isinstance(part, str) else "{}" for part in self.parts(text))

    def _shown(self, parts: Parts, count_name: str) -> Iterator[str]:
        for part in parts:
            if isinstance(part, Choice):
                yield self._new_stand_in(part, part.name)
            elif self.dialect.hidden:
                # A code is passed over whole, so that the # of `<a href="#top">` is no count.
                pattern = f"({'|'.join(self.dialect.hidden)})|{CODE.pattern}"
                yield re.sub(
                    pattern, lambda found: self._stand_in(found[1], count_name) if found[1] else found[0], part
                )
            else:
                yield part

    def _stand_in(self, syntax: str, count_name: str) -> str:
        if syntax not in self._names:
            self._names[syntax] = self._new_stand_in(syntax, count_name if syntax == "#" else syntax)
        return self._names[syntax]

    def _new_stand_in(self, original: str | Choice, hint: str) -> str:
        word = _LAST_WORD.search(hint[-32:])
        stem = word[1] if word else "x"
        name, number = f"{{{stem}}}", len(self._taken)
        while name in self._taken:
            number += 1
            name = f"{{{stem}{number}}}"
        self._taken.add(name)
        self.stand_ins[name] = original
        return name


def _syntax(pattern: str, text: str) -> tuple[Counter[str], list[str]]:
    """What matches, and in their order the printf directives that are filled in by position."""
    found = re.findall(pattern, text)
    return Counter(found), list(filter(_BY_POSITION.fullmatch, found))


def _without_apostrophes(source: str, translation: str) -> str:
    """In ICU, `'` beside syntax starts a quotation. Not every library reads `''` as one, but `’` is text in all."""
    if not re.search(r"'[{<#]|\}'|'\Z", CODE.sub(lambda code: code[0].replace("'", ""), translation)):
        return translation
    return re.sub(f"({CODE.pattern})|''?", lambda found: found[1] or "’", translation)


def with_safe_apostrophes(source: str, translation: str) -> str:
    """For a message that may be ICU. It is not if the source has `'{name}'`."""
    quoting = re.compile(r"(?<!')'\{(?!\{)")
    is_at_risk = quoting.search(translation) and not quoting.search(source)
    return _without_apostrophes(source, translation) if is_at_risk else translation
