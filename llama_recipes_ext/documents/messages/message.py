"""A message as segments, and its translation with the same structure and the target's plural categories."""

import re
from collections.abc import Callable, Hashable, Iterator

from llama_recipes_ext.documents.codes import CODE, kind_of, pairs_among, tag_name
from llama_recipes_ext.documents.document import Order, Segment
from llama_recipes_ext.documents.messages import icu
from llama_recipes_ext.documents.messages.icu import Choice, Parts
from llama_recipes_ext.documents.messages.phrase import Dialect, Phrase
from llama_recipes_ext.documents.messages.plurals import target_forms

Address = tuple[Hashable, ...]  # of a phrase within its message: the same in a translation that has that phrase
Translations = Iterator[str | None]
Render = Callable[[str], str]

_PIPE = re.compile(rf"(\|)|{CODE.pattern}|\{{'[^{{}}]*\}}")


class Message:
    """`segments` holds only what the translation needs. A malformed message has one that nothing can translate."""

    def __init__(self, text: str, dialect: Dialect, place: str, order: Order) -> None:
        self._text, self._place, self._order = text, place, order
        self._phrases = phrases(text, dialect)
        self._forms = [address for address in self._phrases if len(address) == 1]
        needed = dict.fromkeys(address for form in self._forms for address in self._needed(form))
        self._translated = [address for address in needed if self._phrases[address].has_words]
        self.segments = [Segment(each.marked.text, place, each.can_hold) for each in self._each_translated()]
        if not self._phrases:
            self.refuse()

    def refuse(self) -> None:
        """Leave it untranslated, and have that reported."""
        self._phrases = {}
        self.segments = [Segment(self._text, self._place, lambda translation: False)]

    def written(self, translations: Translations, render: Render = str) -> str | None:
        """Takes one for each segment, and gives None if any is missing. `render` escapes text for the format."""
        taken = [next(translations) for _ in self.segments]
        given = [translation for translation in taken if translation is not None]
        if len(given) < len(taken) or not self._phrases:
            return None
        restored = map(Phrase.restored, self._each_translated(), given)
        texts = dict(zip(self._translated, restored, strict=True))
        return "|".join(self._written(form, texts, render) for form in self._forms)

    def _each_translated(self) -> Iterator[Phrase]:
        return (self._phrases[address] for address in self._translated)

    def _needed(self, address: Address) -> Iterator[Address]:
        yield address
        for name, choice in _choices(self._phrases[address]):
            for source in dict.fromkeys(self._selectors(choice).values()):
                yield from self._needed((*address, name, source))

    def _selectors(self, choice: Choice) -> dict[str, str]:
        if choice.kind == "select":
            return {selector: selector for selector in choice.branches}
        forms = {selector: _own_text(branch.parts) for selector, branch in choice.branches.items()}
        return target_forms(forms, self._order, ordinal=choice.kind == "selectordinal")

    def _written(self, address: Address, texts: dict[Address, str], render: Render) -> str:
        phrase = self._phrases[address]
        names = {id(choice): name for name, choice in _choices(phrase)}
        written = []
        for part in phrase.parts(texts.get(address, phrase.text)):
            if isinstance(part, str):
                written.append(render(part))
                continue
            written.append(part.head)
            first_lead = next(iter(part.branches.values())).lead
            for position, (selector, source) in enumerate(self._selectors(part).items()):
                branch = part.branches[source]
                body = self._written((*address, names[id(part)], source), texts, render)
                written.append(f"{branch.lead if position else first_lead}{selector}{branch.gap}{{{body}}}")
            written.append(part.end)
        return "".join(written)


def phrases(text: str, dialect: Dialect) -> dict[Address, Phrase]:
    """Every text of a message, or none if it is malformed."""
    try:
        parts = icu.parse(text)
    except ValueError:
        return {}
    if len(parts) > 1:
        found = dict(_icu_phrases(parts, ((0, 1),), dialect, ""))
        return {} if _tags_cross_branches([phrase.text for phrase in found.values()]) else found
    forms = _between_pipes(text) if dialect.pipes else [text]
    return {((number, len(forms)),): Phrase([form], dialect) for number, form in enumerate(forms)}


def _icu_phrases(parts: Parts, address: Address, dialect: Dialect, count_name: str) -> Iterator[tuple[Address, Phrase]]:
    phrase = Phrase(parts, dialect.for_icu(in_plural=bool(count_name)), count_name)
    yield address, phrase
    for name, choice in _choices(phrase):
        counted = count_name if choice.kind == "select" else choice.name
        for selector, branch in choice.branches.items():
            yield from _icu_phrases(branch.parts, (*address, name, selector), dialect, counted)


def _tags_cross_branches(texts: list[str]) -> bool:
    """Then a branch that is added or dropped would break a pair."""
    tags = [[(kind_of(code), tag_name(code)) for code in CODE.findall(text)] for text in texts]
    pairs = sum(len(pairs_among(each)) for each in tags)
    return pairs < sum(kind == "close" for each in tags for kind, _ in each)


def _choices(phrase: Phrase) -> Iterator[tuple[str, Choice]]:
    return ((name, part) for name, part in phrase.stand_ins.items() if isinstance(part, Choice))


def _own_text(parts: Parts) -> str:
    return "".join(part for part in parts if isinstance(part, str))


def _between_pipes(text: str) -> list[str]:
    if "|" not in text:
        return [text]
    pipes = [found.start() for found in _PIPE.finditer(text) if found[1]]
    return [text[start + 1 : end] for start, end in zip([-1, *pipes], [*pipes, len(text)], strict=True)]
