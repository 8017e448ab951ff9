"""The flags of `xconst specialize` and `xconst distill`, which include those of finetune."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Any, get_type_hints

from llama_recipes_ext.artifacts.runs import DEFAULT_RUN
from llama_recipes_ext.config.fields import (
    CORPUS,
    DATA,
    FILE,
    MODEL,
    NOTHING,
    OUTPUT,
    REQUIRED,
    WEIGHTS,
    Fixed,
    Settings,
    flag,
)
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.config.translation import DecodingSettings, SystemSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import parse_language


def finetune_flags(without: Collection[str], unset: Collection[str]) -> Any:
    """A base class with finetune's flags. The `unset` ones default to None, which the command fills in."""
    hints = get_type_hints(FinetuneSettings)
    declared: list[Any] = []
    for setting in fields(FinetuneSettings):
        if setting.name in unset:
            declared.append((setting.name, hints[setting.name] | None, field(default=None, metadata=setting.metadata)))
        elif setting.name not in without:
            declared.append((setting.name, hints[setting.name], copy(setting)))
    shared = {"fixed_flags": FinetuneSettings.fixed_flags, "flag_groups": FinetuneSettings.flag_groups}
    return make_dataclass("FinetuneFlags", declared, bases=(Settings,), namespace=shared, frozen=True, kw_only=True)


def given_to_finetune(settings: Settings) -> dict[str, Any]:
    """The values that are finetune's. Those left at None take its defaults."""
    values = {setting.name: getattr(settings, setting.name, None) for setting in fields(FinetuneSettings)}
    return {name: value for name, value in values.items() if value is not None}


INHERITED = ("prompt_type", "xconst_alpha", "context_length", "sampling_temperature")
_PAPER_RATES = (1e-4, 1e-5, 1e-6)
_ON = ("true", "yes", "1")
_BY_LOSS = Fixed(_ON, "specialists are chosen by their development loss")
_FROM_THE_RUN = Fixed((), "every specialist starts from --model")
_ONE_DEVELOPMENT_SET = Fixed((), "every candidate is measured on all development pairs")
_ONE_STAGE = dict.fromkeys(["multiway", "pairs_per_direction"], Fixed((), "it is for finetune alone"))
_FIXED = {
    **_ONE_STAGE,
    "use_peft": Fixed(_ON, "a language model's specialists are always adapters"),
    **dict.fromkeys(["keep_best", "run_validation"], _BY_LOSS),
    **dict.fromkeys(["model_name", "tokenizer_name", "from_peft_checkpoint"], _FROM_THE_RUN),
    **dict.fromkeys(["architecture", "model_width", "vocab_size"], _FROM_THE_RUN),
    **dict.fromkeys(["max_eval_step", "val_batch_size", "validation_pairs"], _ONE_DEVELOPMENT_SET),
}
_FinetuneFlags: Any = finetune_flags(without=_FIXED, unset=INHERITED)


@dataclass(frozen=True, kw_only=True)
class SpecializeSettings(_FinetuneFlags):
    """Finetune one many-to-one model for each target language from a many-to-many run.

    Takes finetune's flags. The data, prompt, alpha, context length, temperature, optimizer and step size are the run's
    unless you give them.
    """

    fixed_flags = FinetuneSettings.fixed_flags | _FIXED

    model: str = flag(str(DEFAULT_RUN), "the many-to-many run", WEIGHTS, MODEL)
    output_dir: Path = flag(REQUIRED, "the folder for the routed model; the same command resumes it", NOTHING)
    data_path: tuple[str, ...] = flag((), "files, folders, globs or hub datasets; the run's by default", DATA, CORPUS)
    targets: tuple[str, ...] = flag((), "the target languages; by default all that have development pairs", OUTPUT)
    learning_rates: tuple[float, ...] = flag(_PAPER_RATES, "the rates to try for each language", WEIGHTS)
    lr: float | None = flag(None, "one rate, instead of learning_rates", WEIGHTS)
    validate_every: int = flag(0, "steps between checkpoints to choose from; a fifth of the run", OUTPUT, at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for language in self.targets:
            parse_language(language)
        if self.lr is not None and self.learning_rates != _PAPER_RATES:
            raise XConstError("Give --lr or --learning_rates, not both.")
        if not self.rates or min(self.rates) <= 0:
            raise XConstError("Learning rates must be greater than 0.")
        FinetuneSettings(**given_to_finetune(self), use_peft=True)

    @property
    def rates(self) -> tuple[float, ...]:
        return self.learning_rates if self.lr is None else (self.lr,)


_StudentFlags: Any = finetune_flags(without=_ONE_STAGE, unset=())


@dataclass(frozen=True, kw_only=True)
class TeacherSettings(DecodingSettings, SystemSettings):
    pivot: str | None = flag(None, "the teacher translates through this language", OUTPUT)
    devices: tuple[str, ...] = flag((), "such as cuda:0,cuda:1; else every GPU, or each torchrun rank's", NOTHING)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pivot:
            parse_language(self.pivot)


@dataclass(frozen=True, kw_only=True)
class DistillSettings(_StudentFlags):
    """Have a teacher (--model) translate source text, drop what it got wrong, and finetune a student on the rest.

    Takes finetune's flags for the student. The teacher's flags need `teacher.` only where the student has the same.
    """

    fixed_flags = FinetuneSettings.fixed_flags | _ONE_STAGE

    teacher: TeacherSettings = field(default_factory=TeacherSettings)
    data_path: tuple[str, ...] = flag(REQUIRED, "source text: parallel corpora, or files such as news.de", DATA, CORPUS)
    output_dir: Path = flag(REQUIRED, "the student's run folder; the same command resumes it", NOTHING)
    directions: tuple[str, ...] = flag((), "such as de-fr,fr-de; by default all among the data's languages", DATA)
    limit: int | None = flag(None, "only the first N distinct sentences of each source language", DATA, at_least=1)
    model_name: str | None = flag(None, "a pretrained student; else --architecture student", WEIGHTS, MODEL)
    lid_model: Path | None = flag(None, "a fastText model; else one trained on the data, or lid.176", DATA, FILE)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.student()

    def student(self, **changes: Any) -> FinetuneSettings:
        default: dict[str, Any] = {} if self.model_name else {"architecture": "student"}
        return FinetuneSettings(**default | given_to_finetune(self) | changes)
