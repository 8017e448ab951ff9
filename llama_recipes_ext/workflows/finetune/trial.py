"""The end of `finetune`: translate held-out pairs, show some, and say whether the model is usable."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.errors import XConstError, printable
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.training.stepper import Stepper
from llama_recipes_ext.translator.guard.lengths import Lengths
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.requests import Translation
from llama_recipes_ext.workflows.finetune.validation import Validator

logger = logging.getLogger(__name__)
_TRIED, _SHOWN = 32, 3
_FEWEST_TO_JUDGE_BY = 10
_MOST_ENDLESS, _MOST_FAULTY = 0.15, 0.4  # shares; on so few pairs, one failure must not decide
_LEAST_GAIN = 3  # chrF over copying the source
_FEWEST_STEPS = 40
_LONGEST_SHOWN = 200


@dataclass(frozen=True)
class Trial:
    pairs: int
    ended: int
    faulty: int
    chrf: float
    copy_chrf: float

    @classmethod
    def of(cls, pairs: Sequence[Pair], outputs: Sequence[Translation], guard: Guard) -> Self:
        from sacrebleu import CHRF

        faults = [
            guard.fault_in(output, pair.source, pair.direction) for pair, output in zip(pairs, outputs, strict=True)
        ]
        references = [[pair.target for pair in pairs]]
        return cls(
            pairs=len(pairs),
            ended=sum(found not in ("cut", "runaway", "loop") for found in faults),
            faulty=sum(found is not None for found in faults),
            chrf=CHRF().corpus_score([output.text for output in outputs], references).score,
            copy_chrf=CHRF().corpus_score([pair.source for pair in pairs], references).score,
        )

    def __str__(self) -> str:
        return (
            f"{self.pairs} held-out pairs: chrF {self.chrf:.1f}, against {self.copy_chrf:.1f} for copying the source; "
            f"{self.ended} end properly, and {self.pairs - self.faulty} pass the guard's checks."
        )

    @property
    def failure(self) -> str | None:
        if self.pairs - self.ended > _MOST_ENDLESS * self.pairs:
            return "its translations run on"
        if self.chrf < self.copy_chrf + _LEAST_GAIN:
            return "it does little or no better than copying the source"
        if self.faulty > _MOST_FAULTY * self.pairs:
            return "too many of its translations are copies, incomplete or in the wrong language"
        return None


def report_trial(validator: Validator, stepper: Stepper, record: runs.RunRecord) -> None:
    """Every rank must call this together."""
    folder = stepper.settings.output_dir
    if not validator.held_out:
        logger.info("No pairs were held out, so the model has not been tried. Test it with xconst evaluate.")
        return
    try:
        pairs = stepper.ranks.on_main(validator.held_out.spread(_TRIED).texts)
        outputs = validator.translate(stepper, pairs)
    except (XConstError, OSError) as error:
        logger.warning(f"The model could not be tried on its held-out pairs. {error}")
        return
    if not stepper.ranks.is_main:
        return
    identifier = folder / runs.GUARD_IDENTIFIER
    check = LanguageIdentifier(identifier) if identifier.exists() else None
    guard = Guard(check, trained=None, steers=False, lengths=Lengths.read(folder / runs.LENGTHS))
    trial = Trial.of(pairs, outputs, guard)
    _show(pairs, outputs)
    logger.info(f"\n{trial}")
    if len(pairs) < _FEWEST_TO_JUDGE_BY:
        logger.info("These are too few to judge by. Test the model with xconst evaluate.")
    elif trial.failure:
        logger.warning(f"This model is not usable: {trial.failure}. {advice(record.first_stage or record)}")
        return
    direction = pairs[0].direction
    logger.info(f"Try: xconst translate --model {shlex.quote(str(folder))} --src {direction.src} --tgt {direction.tgt}")


def advice(record: runs.RunRecord) -> str:
    settings, fitted = record.settings, record.data.get("fitted", {})
    whole_run = -(-record.data["pairs"] // settings["pairs_per_step"]) * settings["num_epochs"]
    steps = min(settings["max_train_step"] or whole_run, whole_run)
    if steps < min(whole_run, _FEWEST_STEPS):
        return f"It took only {steps} steps: raise --max_train_step, or leave it out."
    if settings["architecture"]:
        return "From scratch it needs far more data and steps. With little data, finetune a pretrained --model_name."
    if steps < _FEWEST_STEPS and "pairs_per_step" not in fitted:
        return f"It took only {steps} steps: lower --pairs_per_step, or raise --num_epochs."
    if settings["data_path"] and "lr" not in fitted:
        return "Leave out --lr, so that it is fitted to the model. If that fails too, take a larger --model_name."
    return (
        "Take a larger --model_name that knows these languages, or add pairs. "
        "xconst data stats shows whether the files were read as you meant."
    )


def _show(pairs: Sequence[Pair], outputs: Sequence[Translation]) -> None:
    shown = min(_SHOWN, len(pairs))
    for place in (number * len(pairs) // shown for number in range(shown)):
        pair = pairs[place]
        lines = {str(pair.direction): pair.source, "reference": pair.target, "model": outputs[place].text}
        logger.info("".join(f"\n  {name:<11}{printable(text[:_LONGEST_SHOWN])}" for name, text in lines.items()))
