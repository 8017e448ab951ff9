"""Finding out, on a few lines, whether a zero-shot direction fails so often that all of it should be steered."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.guard.words import is_name, words
from llama_recipes_ext.translator.requests import Request

_LINES, _FAILURES = 16, 3
_STRAGGLERS = 4  # starting more lines over would cost more than waiting for them
_TELLING_BYTES = 40  # of words; a shorter line says too little of its language


@dataclass
class Trial:
    lines: list[int]
    others: list[int]  # steered without a plain try, if the trial fails
    answered: int = 0
    failures: int = 0

    def record(self, failed: bool) -> None:
        self.answered += 1
        self.failures += failed

    @property
    def has_failed(self) -> bool:
        return self.failures >= _FAILURES

    @property
    def may_end(self) -> bool:
        """The verdict is the same whichever lines finish first."""
        left = len(self.lines) - self.answered
        return left <= _STRAGGLERS and (self.has_failed or self.failures + left < _FAILURES)


def trials_of(asked: Mapping[int, Request], trained: Collection[Direction]) -> list[Trial]:
    """One for each zero-shot direction that has enough lines. A name is never steered untried."""
    lines = defaultdict(list)
    for index, request in asked.items():
        if request.direction not in trained and not is_name(request.text):
            lines[request.direction].append(index)
    ranked = (sorted(own, key=lambda index: _rank(asked[index])) for own in lines.values() if len(own) > 2 * _LINES)
    return [Trial(own[:_LINES], own[_LINES:]) for own in ranked]


def _rank(request: Request) -> tuple[bool, int]:
    """Short lines first: a small batch costs the steps of its longest line, however few lines it has."""
    size = len(" ".join(words(request.text)).encode())
    return size < _TELLING_BYTES, abs(size - _TELLING_BYTES)
