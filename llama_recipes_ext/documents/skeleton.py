"""Which arrangements of a text's codes its translation may have. The search and the final check share these rules.

Each code comes as often as in the source, and inside the same pair of tags. Neighbours may change places, but not
across a tag whose partner is in another sentence, and placeholders that are filled in by position keep their order.
A pair of tags holds words if, and only if, it did in the source.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from llama_recipes_ext.documents.codes import CODE, is_filled_in_order, kind_of, pairs_among, tag_name, text_and_codes

_TOP = -1
_WORD = re.compile(r"[^\W_]")
# Beside a code that starts so, these characters would break the program that reads the text.
_RESERVED = {"<": "<", "%": "%", "{": "{}", "${": "{}", "%{": "{}"}


class Progress(NamedTuple):
    """How far a translation has come. A mask has a bit for each code, in the source's order."""

    placed: int = 0
    inside: int = _TOP  # the innermost pair that is open, by its opening tag
    wordless: int = 0  # the open pairs that still need a word


class Skeleton:
    def __init__(self, source: str, barred: str = "") -> None:
        """`barred` has the characters that the text around `source` rules out."""
        parts = list(text_and_codes(source))
        texts, self.codes = parts[::2], parts[1::2]
        self.everything = (1 << len(self.codes)) - 1
        self._closers = pairs_among([(kind_of(code), tag_name(code)) for code in self.codes])
        self._with_words = _pairs_with_words(texts, self._closers)
        self._parents, self._needs = self._arranged()
        self._children: dict[int, int] = defaultdict(int)
        self._spelled: dict[str, int] = defaultdict(int)
        for place, (code, parent) in enumerate(zip(self.codes, self._parents, strict=True)):
            self._children[parent] |= 1 << place
            self._spelled[code] |= 1 << place
        reserved = {char for start, chars in _RESERVED.items() for char in chars if self._has_code_starting(start)}
        self._barred = reserved.union(barred).difference(*texts)
        self.barred = "".join(sorted(self._barred))

    def accepts(self, translation: str) -> bool:
        if not self.codes:
            return CODE.search(translation) is None and self._barred.isdisjoint(translation)
        progress = self.follow(translation)
        return progress is not None and progress.placed == self.everything

    def follow(self, beginning: str) -> Progress | None:
        """None if no right translation begins so."""
        progress: Progress | None = Progress()
        for place, part in enumerate(text_and_codes(beginning)):
            progress = progress and (self._after_code if place % 2 else self.after_text)(progress, part)
        return progress

    def after_text(self, progress: Progress, text: str) -> Progress | None:
        if not self._barred.isdisjoint(text):
            return None
        if progress.inside == _TOP or not _WORD.search(text):
            return progress
        return Progress(progress.placed, progress.inside) if progress.inside in self._with_words else None

    def next_codes(self, progress: Progress) -> list[str]:
        return list(dict.fromkeys(self.codes[place] for place in self._ready(progress, self.everything)))

    def _after_code(self, progress: Progress, code: str) -> Progress | None:
        place = next(self._ready(progress, self._spelled.get(code, 0)), None)
        if place is None:
            return None
        placed = progress.placed | 1 << place
        if place in self._closers:
            return Progress(placed, place, progress.wordless | (place in self._with_words) << place)
        is_closing = place == self._closers.get(progress.inside)
        return Progress(placed, self._parents[progress.inside] if is_closing else progress.inside, progress.wordless)

    def _ready(self, progress: Progress, among: int) -> Iterator[int]:
        waiting = among & self._children[progress.inside] & ~progress.placed
        if progress.inside != _TOP and progress.wordless >> progress.inside & 1:
            waiting &= ~(1 << self._closers[progress.inside])
        while waiting:
            place = (waiting & -waiting).bit_length() - 1
            waiting ^= 1 << place
            if not self._needs[place] & ~progress.placed:
                yield place

    def _arranged(self) -> tuple[list[int], list[int]]:
        """For each code, the pair that it lies in or closes, and the codes that must come first."""
        parents: list[int] = []
        needs: list[int] = []
        open_pairs = [_TOP]
        fences: dict[int, int] = {}  # by pair: its last tag without a partner
        last_in_order = 0
        for place, code in enumerate(self.codes):
            parent = open_pairs[-1]
            earlier_in_parent = (1 << place) - (1 << parent + 1)
            parents.append(parent)
            needs.append(fences.get(parent, 0))
            if place in self._closers:
                open_pairs.append(place)
            elif place == self._closers.get(parent):
                needs[place] = earlier_in_parent
                open_pairs.pop()
            elif kind_of(code) != "lone":
                needs[place] = earlier_in_parent
                fences[parent] = 1 << place
            elif is_filled_in_order(code):
                needs[place] |= last_in_order
                for opening in open_pairs[1:]:  # or a pair could be opened that can never be closed
                    needs[opening] |= last_in_order & (1 << opening) - 1
                last_in_order = 1 << place
        return parents, needs

    def _has_code_starting(self, start: str) -> bool:
        return any(code.startswith(start) for code in self._spelled)


def _pairs_with_words(texts: list[str], closers: dict[int, int]) -> set[int]:
    """`texts[n]` stands before code n."""
    words_before = [0]
    for text in texts:
        words_before.append(words_before[-1] + bool(_WORD.search(text)))
    return {opening for opening, closing in closers.items() if words_before[closing + 1] > words_before[opening + 1]}
