"""Checking each translation, and trying the failures again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import GuardSettings
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.translator.backends.registry import abilities_of
from llama_recipes_ext.translator.guard.faults import Fault, fault, telling_words
from llama_recipes_ext.translator.guard.lengths import Lengths
from llama_recipes_ext.translator.guard.trials import Trial, trials_of
from llama_recipes_ext.translator.guard.words import words
from llama_recipes_ext.translator.pivot import through_pivot
from llama_recipes_ext.translator.requests import Answer, Request, TooLong, Translation, translate_all

_PIVOT = "en"
_NO_TRANSLATION = ("empty", "copy", "off-target", "markup", "refused")
_BEYOND_STEERING = ("omission", "numbers", "address", "unknown", "markup", "terms")
_RUNAWAY = 1.5  # times the source's bytes
Asked = dict[int, Request]
Answers = dict[int, Translation]


@dataclass(frozen=True)
class Guard:
    check: LanguageIdentifier | None  # without one, faults are reported but nothing is tried again
    trained: set[Direction] | None
    steers: bool
    lengths: Lengths = field(default_factory=Lengths)

    @classmethod
    def of(cls, source: ModelSource, model: Path | None) -> Self:
        path = model or source.guard_file(runs.GUARD_IDENTIFIER)
        steers = path is not None and abilities_of(source).steers
        lengths = Lengths.read(source.guard_file(runs.LENGTHS))
        return cls(LanguageIdentifier(path) if path else None, source.trained_directions, steers, lengths)

    def around(self, answer: Answer) -> Answer:
        return partial(self._answer, answer)

    def fault_in(self, translation: Translation, source: str, direction: Direction) -> Fault | None:
        """The search's own, or else the first that the checks find."""
        return translation.fault or self._checked(translation, source, direction)

    def _checked(self, translation: Translation, source: str, direction: Direction) -> Fault | None:
        return fault(source, translation.text, direction.tgt, self.check, self.lengths.ratio(direction))

    def _answer(self, answer: Answer, requests: Sequence[Request]) -> Iterable[tuple[int, Translation]]:
        done = {index: Translation(each.text) for index, each in enumerate(requests) if not words(each.text)}
        asked = {index: request for index, request in enumerate(requests) if index not in done}
        trials = trials_of(asked, self.trained) if self.steers and self.trained else []
        done |= self._tried(answer, asked, trials)
        for trial in trials:
            if trial.has_failed:
                asked |= {index: replace(asked[index], steered=True) for index in trial.others}
        done |= self._attempt(answer, {index: request for index, request in asked.items() if index not in done})
        retries = ((self._through_pivot, _went_wrong), (self._steered, _needs_steering))
        for retry, may_help in retries if self.check else ():
            failed = {index: request for index, request in asked.items() if may_help(request, done[index])}
            done |= {index: again for index, again in retry(answer, failed).items() if _is_better(again, done[index])}
        return done.items()

    def _tried(self, answer: Answer, asked: Asked, trials: list[Trial]) -> Answers:
        """Stragglers that can change no verdict are left to the next pass, where their steps are shared."""
        lines = [(index, trial) for trial in trials for index in trial.lines]
        found: Answers = {}
        for place, translation in answer([asked[index] for index, _ in lines]) if lines else ():
            index, trial = lines[place]
            found[index] = self._best_beam(asked[index], translation)
            trial.record(_needs_steering(asked[index], found[index]))
            if all(each.may_end for each in trials):
                break
        return found

    def _steered(self, answer: Answer, failed: Asked) -> Answers:
        untried = {index: replace(each, steered=True) for index, each in failed.items() if not each.steered}
        return self._attempt(answer, untried if self.steers else {})

    def _through_pivot(self, answer: Answer, failed: Asked) -> Answers:
        asked = {index: each for index, each in failed.items() if self._has_pivot(each.direction)}
        found = through_pivot(partial(self._those_that_fit, answer), list(asked.values()), _PIVOT, only_if_sound=True)
        return {index: self._judged(asked[index], each) for index, each in zip(asked, found, strict=True) if each.text}

    def _those_that_fit(self, answer: Answer, requests: Sequence[Request]) -> list[Translation]:
        """A line's English may be too long for the model, though the line was not."""
        try:
            return list(self._attempt(answer, dict(enumerate(requests))).values())
        except TooLong:
            if (half := len(requests) // 2) == 0:
                return [Translation("", "cut")]
            return self._those_that_fit(answer, requests[:half]) + self._those_that_fit(answer, requests[half:])

    def _has_pivot(self, direction: Direction) -> bool:
        legs = {Direction(direction.src, _PIVOT), Direction(_PIVOT, direction.tgt)}
        return _PIVOT not in (direction.src, direction.tgt) and (self.trained is None or legs <= self.trained)

    def _attempt(self, answer: Answer, asked: Asked) -> Answers:
        found = translate_all(answer, list(asked.values()))
        return {index: self._best_beam(asked[index], each) for index, each in zip(asked, found, strict=True)}

    def _best_beam(self, request: Request, translation: Translation) -> Translation:
        best = self._judged(request, translation)
        others = translation.runners_up if self.check and _went_wrong(request, best) else ()
        # A beam that is too short to be judged has no fault that can be seen, which does not make it better.
        judged = (self._judged(request, beam) for beam in others if telling_words(request.text, beam.text))
        return next((beam for beam in judged if not beam.fault), best)

    def _judged(self, request: Request, translation: Translation) -> Translation:
        found = self._checked(translation, request.text, request.direction)
        explains_others = translation.fault != "terms" and found not in ("copy", "off-target", "loop")
        if translation.fault and (explains_others or not found or translation.fault == "markup"):
            found = translation.fault
        return Translation(translation.text, found, translation.score)


def _went_wrong(request: Request, translation: Translation) -> bool:
    """A translation that only lacked tokens is left alone: one that ended sooner would hide what it leaves out."""
    if translation.fault == "cut":
        return len(translation.text.encode()) > _RUNAWAY * len(request.text.encode())
    return translation.fault is not None


def _needs_steering(request: Request, translation: Translation) -> bool:
    """Steering knows of languages and repetition, and nothing of what a translation leaves out."""
    return _went_wrong(request, translation) and translation.fault not in _BEYOND_STEERING


def _is_better(again: Translation, first: Translation) -> bool:
    """A flawed translation is better than none. It keeps its fault, so it is still reported."""
    return not again.fault or (first.fault in _NO_TRANSLATION and again.fault not in _NO_TRANSLATION)


def guard_of(source: ModelSource, settings: GuardSettings) -> Guard | None:
    return Guard.of(source, settings.guard_model) if settings.guard else None
