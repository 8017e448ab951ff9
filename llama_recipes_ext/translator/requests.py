"""What is asked of a model and what it answers; pivoting; and the warnings that go with an answer."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, language_name
from llama_recipes_ext.translator.guard.faults import WARNINGS, Fault

logger = logging.getLogger(__name__)


class TooLong(XConstError):
    """A text that the model cannot take."""


@dataclass(frozen=True)
class Request:
    text: str
    direction: Direction
    place: str = field(default="", compare=False)  # for messages, such as "news.de, line 7"
    length: int | None = None  # exactly this many tokens, for benchmarks
    steered: bool = False  # the search is pushed towards the target language, and out of loops

    def check_size(self) -> None:
        if len(self.text) > MAX_LINE:
            raise TooLong(f"{self.place}: longer than the limit of {MAX_LINE:,} characters.")


@dataclass(frozen=True)
class Translation:
    text: str
    fault: Fault | None = None  # a backend sees only "cut" and "unknown"; the guard finds the others
    score: float | None = field(default=None, compare=False)  # the mean log-probability of its tokens, where known
    runners_up: tuple["Translation", ...] = field(default=(), compare=False, repr=False)  # the other beams, best first

    def with_flaws_of(self, others: Sequence["Translation"]) -> "Translation":
        """It is no better than what it was made from: it gets their first fault, and their lowest score."""
        every = [self, *others]
        scores = [each.score for each in every if each.score is not None]
        return Translation(
            self.text, next((each.fault for each in every if each.fault), None), min(scores, default=None)
        )


# Yields each request's index and translation, in any order, as soon as it has them.
Answer = Callable[[Sequence[Request]], Iterable[tuple[int, Translation]]]
# Hands over, without waiting, the requests that have arrived since it was last called.
More = Callable[[], Sequence[Request]]


def as_line(text: str) -> str:
    """A model's text as one line of a text file, so that line n answers line n. A NUL would make the file binary."""
    return " ".join(text.replace("\0", "").splitlines()).strip()


def translate_all(answer: Answer, requests: Sequence[Request]) -> list[Translation]:
    """In order. Equal requests are decoded once, so a source goes into the pivot language once for all its targets."""
    trimmed = [replace(request, text=request.text.strip()) for request in requests]
    distinct = list(dict.fromkeys(request for request in trimmed if request.text))
    answers = {distinct[index]: translation for index, translation in answer(distinct)} if distinct else {}
    return [answers[request] if request.text else Translation("") for request in trimmed]


def warn_of_faults(requests: Sequence[Request], translations: Sequence[Translation]) -> None:
    for request, translation in zip(requests, translations, strict=True):
        if translation.fault:
            warning = WARNINGS[translation.fault].format(language=language_name(request.direction.tgt))
            logger.warning(f"{request.place}: {warning}.")


def warn_of_untrained(targets: Iterable[str | None], trained: Collection[Direction] | None) -> None:
    known = {direction.tgt for direction in trained or ()}
    for target in sorted(set(filter(None, targets)) - known if known else ()):
        logger.warning(f"This run never trained on {language_name(target)} output, only on {', '.join(sorted(known))}.")
