"""What the beginning of a translation still owes. It goes by the text alone, so any way to tokenise a code counts."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from llama_recipes_ext.documents.codes import FIRST_CHARACTERS
from llama_recipes_ext.documents.skeleton import Progress, Skeleton
from llama_recipes_ext.documents.terms import Term

_CODE_START = re.compile(f"[{re.escape(FIRST_CHARACTERS)}]")
_CODE_WORTH = 0.5  # of a term. A model mostly copies codes unasked
_SPARE_TOKENS = 2  # for each code: a space before it, and a word after it
_MOST_NEXT = 4  # codes and terms that a beam is offered at a time


class Standing(NamedTuple):
    debt: float  # in terms; what is begun counts in part
    tokens_owed: int  # enough to place the remaining codes, even a byte at a time
    wishes: tuple[bytes, ...]  # texts that would lower the debt


class Demands:
    def __init__(self, skeleton: Skeleton, terms: Sequence[Term]) -> None:
        self.skeleton, self.terms = skeleton, terms
        self._forms = [[form.encode() for form in term.forms] for term in terms]
        self._longest_code = max(map(len, self.skeleton.codes), default=0)
        self._begun: dict[str, list[str]] = {}  # the codes that a text is the start of
        for code in dict.fromkeys(self.skeleton.codes):
            for end in range(1, len(code)):
                self._begun.setdefault(code[:end], []).append(code)
        self._code_standings: dict[Progress, Standing] = {}

    def texts(self) -> list[bytes]:
        """Every wish is a part of one of these."""
        codes = [code.encode() for code in self.skeleton.codes]
        return [b" " + text for text in {*codes, *(form for forms in self._forms for form in forms)}]

    def standing(self, beginning: bytes) -> Standing | None:
        """None if no right translation begins so."""
        text = beginning.decode(errors="replace")
        of_codes = self._within_a_code(text) or self._between_codes(text)
        if of_codes is None or not self.terms:
            return of_codes
        debt, wishes = of_codes.debt, list(of_codes.wishes)
        missing = [forms for term, forms in zip(self.terms, self._forms, strict=True) if not term.is_used_in(text)]
        for number, forms in enumerate(missing):
            share, rest = max(_begun_forms(beginning, forms), default=(0.0, b""))
            debt += 1 - share
            if rest:
                wishes.append(rest)
            if number < _MOST_NEXT:
                wishes += _openings(beginning, forms)
        return Standing(debt, of_codes.tokens_owed, tuple(wishes))

    def missing_terms(self, whole: bytes) -> int | None:
        """None if its codes are wrong."""
        text = whole.decode(errors="replace")
        return sum(not term.is_used_in(text) for term in self.terms) if self.skeleton.accepts(text) else None

    def _within_a_code(self, text: str) -> Standing | None:
        for start in _CODE_START.finditer(text, max(len(text) - self._longest_code, 0)):
            before, begun = text[: start.start()], text[start.start() :]
            outcomes = ((code, self._between_codes(before + code)) for code in self._begun.get(begun, ()))
            rests = [(code[len(begun) :].encode(), after) for code, after in outcomes if after]
            if rests:
                owed = min(len(rest) + after.tokens_owed for rest, after in rests)
                return Standing(rests[0][1].debt + _CODE_WORTH / 2, owed, tuple(rest for rest, _ in rests))
        return None

    def _between_codes(self, text: str) -> Standing | None:
        progress = self.skeleton.follow(text)
        if progress is None:
            return None
        if progress not in self._code_standings:
            left = [code for place, code in enumerate(self.skeleton.codes) if not progress.placed >> place & 1]
            owed = sum(len(code) + _SPARE_TOKENS for code in left) + bool(progress.wordless)
            following = [code.encode() for code in self.skeleton.next_codes(progress)[:_MOST_NEXT]]
            wishes = tuple(space + code for code in following for space in (b"", b" "))
            self._code_standings[progress] = Standing(_CODE_WORTH * len(left), owed, wishes)
        return self._code_standings[progress]


def _begun_forms(beginning: bytes, forms: list[bytes]) -> Iterator[tuple[float, bytes]]:
    """How much of a form the last word has spelt, and its rest."""
    for form in forms:
        start = beginning.find(form[:1], max(len(beginning) - len(form) + 1, 0))
        while start >= 0:
            if form.startswith(beginning[start:]) and not beginning[start - 1 : start].isalpha():
                yield (len(beginning) - start) / len(form), form[len(beginning) - start :]
            start = beginning.find(form[:1], start + 1)


def _openings(beginning: bytes, forms: list[bytes]) -> list[bytes]:
    """A form follows a space, or anything but a Latin letter: a hyphen, a tag, a Chinese character."""
    spaces = [b" "] if beginning[-1:].isalpha() else [b" ", b""]
    return [space + form for form in forms for space in spaces]
