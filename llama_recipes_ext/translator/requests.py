"""What is asked of a model and what it answers; pivoting; and the warnings that go with an answer."""

import logging
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from llama_recipes_ext.documents.lines import MAX_LINE
from llama_recipes_ext.documents.terms import Term
from llama_recipes_ext.errors import XConstError, printable
from llama_recipes_ext.languages.codes import Direction, language_name, language_script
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
    constrained: bool = False  # the search is held to the text's codes, and to the next two
    terms: tuple[Term, ...] = ()
    barred: str = ""  # characters that would break the codes around the text
    examples: tuple[tuple[str, str], ...] = ()  # sources and their targets, which a prompt may show first
    hinted: bool = False  # the model is told of the terms

    @property
    def hints(self) -> tuple[tuple[str, str], ...]:
        return tuple((term.source, term.targets[0]) for term in self.terms) if self.hinted else ()

    def with_hints(self, shows_examples: bool) -> "Request":
        """A model that is not told of a term translates the word its own way, and adds the term besides."""
        text = self.text
        for term in self.terms if self.hinted else ():
            text = term.put_into(text, plurals=not shows_examples)
        return replace(self, text=text, examples=(*self.examples, *self.hints) if shows_examples else ())

    def budget_within(self, room: int, limit: int, source_tokens: int, given: int | None) -> int:
        """The most tokens of its translation, where the prompt leaves `room` of a model's `limit`."""
        # Tokenizers spend several times more tokens on scripts other than Latin.
        growth = 3 if language_script(self.direction.tgt) == "Latn" else 8
        budget = self.length or given or 32 + growth * source_tokens
        if room < max(min(budget, source_tokens), 1):
            raise TooLong(
                f"{self.place}: {source_tokens:,} tokens leave no room for a translation within the model's limit "
                f"of {limit:,}. Split it into shorter lines."
            )
        return min(budget, room)

    def check_size(self) -> None:
        if len(self.text) > MAX_LINE:
            raise TooLong(f"{self.place}: longer than the limit of {MAX_LINE:,} characters.")


@dataclass(frozen=True)
class Translation:
    text: str
    fault: Fault | None = None  # a backend sees only "cut" and "unknown"; the guard finds the others
    score: float | None = field(default=None, compare=False)  # the mean log-probability of its tokens, where known
    runners_up: tuple["Translation", ...] = field(default=(), compare=False, repr=False)  # the other beams, best first
    missing_terms: tuple[str, ...] = field(default=(), compare=False, repr=False)  # of the glossary's
    remembered: bool = field(default=False, compare=False, repr=False)  # it comes from the memory
    untranslated: bool = field(default=False, compare=False, repr=False)  # the text is the source, for its fault

    @property
    def confidence(self) -> float | None:
        """From 0 to 1: its tokens' geometric mean probability, halved by a fault. None without scores."""
        if self.untranslated:
            return 0.0
        sureness = 1.0 if self.remembered else None if self.score is None else math.exp(min(self.score, 0))
        return (sureness or 0.0) / 2 if self.fault else sureness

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
        for warning in warnings_of(translation, request.direction.tgt):
            logger.warning(f"{request.place}: {warning}.")


def warnings_of(translation: Translation, language: str) -> list[str]:
    faults: list[Fault | None] = [translation.fault, "terms" if translation.missing_terms else None]
    names = {"language": language_name(language), "terms": printable(", ".join(translation.missing_terms))}
    outcome = ", so it is left untranslated" * translation.untranslated
    return [WARNINGS[fault].format(**names) + outcome for fault in dict.fromkeys(faults) if fault]


def warn_of_untrained(targets: Iterable[str | None], trained: Collection[Direction] | None) -> None:
    known = {direction.tgt for direction in trained or ()}
    for target in sorted(set(filter(None, targets)) - known if known else ()):
        logger.warning(f"This run never trained on {language_name(target)} output, only on {', '.join(sorted(known))}.")
