"""The flags of `xconst score`, `xconst evaluate` and `xconst setup-comet`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from llama_recipes_ext.config.comet import CometSettings
from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.config.fields import CORPUS, FILE, NOTHING, OUTPUT, REQUIRED, SCORES, Settings, flag
from llama_recipes_ext.config.translation import DecodingSettings, GuardSettings, SystemSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import parse_language

# Each metric's class in scoring/metrics, in the order of a report's columns.
METRICS = {
    "bleu": "bleu:Bleu",
    "spbleu": "spbleu:SpBleu",
    "chrf": "chrf:Chrf",
    "chrf++": "chrf_plus:ChrfPlus",
    "ter": "ter:Ter",
    "comet": "comet.metric:Comet",
    "kiwi": "comet.kiwi:Kiwi",
    "xcomet": "comet.xcomet:Xcomet",
    "markup": "markup:Markup",
    "terms": "terms:Terms",
    "off_target": "off_target:OffTarget",
    "copy": "copies:Copies",
}
MetricName: Any = Literal[tuple(METRICS)]
_TESTSETS = "wmt22, flores, paper (both), flores+, ntrex, wmt24++, one of `sacrebleu --list`, or a path"


@dataclass(frozen=True, kw_only=True)
class ScoringSettings(CometSettings, ReadingSettings):
    """What is scored, and with which metrics."""

    testset: str = flag(REQUIRED, _TESTSETS, OUTPUT, CORPUS)
    directions: tuple[str, ...] = flag((), "only these directions, such as de-fr,fr-de", OUTPUT)
    limit: int | None = flag(None, "only the first N segments of each direction", OUTPUT, at_least=1)
    metrics: tuple[MetricName, ...] = flag((), f"from {','.join(METRICS)} (default: the paper's)", SCORES)
    lid_model: Path | None = flag(None, "a fastText language identifier; else lid.176, downloaded", SCORES, FILE)
    comet_model: str = flag("Unbabel/wmt22-comet-da", "a COMET model on the Hugging Face hub, or its folder", OUTPUT)
    kiwi_model: str = flag("Unbabel/wmt22-cometkiwi-da", "the same for kiwi, which reads no reference", SCORES)
    xcomet_model: str = flag("Unbabel/XCOMET-XL", "the same for xcomet, which also marks errors", SCORES)
    terms: Path | None = flag(None, "a glossary, for the share of its terms that translations use", SCORES, FILE)


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(ScoringSettings):
    """Score translations that already exist: BLEU, chrF, COMET and the off-target ratio, per direction."""

    hypotheses: Path = flag(REQUIRED, "a file of translations, or a folder of them named NAME.src-tgt.tgt", OUTPUT)
    testset: str = flag("", _TESTSETS, OUTPUT, CORPUS)
    references: tuple[Path, ...] = flag((), "instead of a test set: one file for each reference", OUTPUT, FILE)
    sources: Path | None = flag(None, "instead of a test set: the file that was translated", OUTPUT, FILE)
    output_dir: Path | None = flag(None, "for scores.json, scores.md and scores.tex; else only print", NOTHING)

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.testset) == bool(self.references or self.sources):
            raise XConstError("Give --testset, or else --references, --sources or both.")


@dataclass(frozen=True, kw_only=True)
class CometSetupSettings(Settings):
    """Install unbabel-comet in an environment of its own, and print the path of that environment's Python."""

    env_dir: Path | None = flag(None, "where it goes; else where XCONST_COMET_PYTHON points, or the cache", NOTHING)
    torch_version: str | None = flag(None, "the torch release to install there; by default this one's", OUTPUT)
    base_python: Path | None = flag(None, "the Python to make it from (default: this one)", OUTPUT)


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(GuardSettings, DecodingSettings, ScoringSettings, SystemSettings):
    """Translate a test set and score it. A rerun does only what is missing or stale."""

    output_dir: Path | None = flag(None, "for translations and scores; RUN/evaluations/TESTSET by default", NOTHING)
    overwrite: bool = flag(False, "replace results in the folder that this evaluation does not make again", NOTHING)
    pivot: str | None = flag("en", "also translate zero-shot directions through this language, or none", OUTPUT)
    guard: bool = flag(False, "also translate with the language guard, for extra rows", SCORES)
    devices: tuple[str, ...] = flag((), "such as cuda:0,cuda:1; every GPU by default", NOTHING)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pivot:
            parse_language(self.pivot)
