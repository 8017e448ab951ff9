"""The run folder: what it records about itself, and which files belong to it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.stored import stored_json

FORMAT_VERSION = 2
DEFAULT_RUN = Path("outputs/xconst")
RECORD = "xconst_run.json"
METRICS = "metrics.jsonl"
CHECKPOINTS = "checkpoints"
TENSORBOARD = "tensorboard"
WANDB_ID = "wandb_id.txt"
EVALUATIONS = "evaluations"
EVALUATION_RECORD = "evaluation.json"
ADAPTER_CONFIG = "adapter_config.json"
SENTENCE_HASHES = "training_sentences.npy"
GUARD_IDENTIFIER = "guard_languages.bin"
GUARD_TOKENS = "guard_tokens.npz"
LENGTHS = "guard_lengths.json"
GUARD_FILES = (GUARD_IDENTIFIER, GUARD_TOKENS, LENGTHS)
COMPANIONS = (SENTENCE_HASHES, *GUARD_FILES, RECORD)  # they go wherever the model goes
COPY_OR_RETRAIN = "Copy it again, or repeat the run's finetune command with --overwrite."

TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"),
    *("tokenizer.model", "sentencepiece.bpe.model", "vocab.json", "merges.txt"),
    *("spiece.model", "source.spm", "target.spm", "target_vocab.json"),
)
MODEL_FILES = (
    *("config.json", "generation_config.json", *TOKENIZER_FILES),
    *("model*.safetensors", "model.safetensors.index.json", "pytorch_model*.bin", "pytorch_model.bin.index.json"),
    *(ADAPTER_CONFIG, "adapter_model.safetensors", "adapter_model.bin"),
)
RUN_FILES = (*MODEL_FILES, *COMPANIONS, METRICS, WANDB_ID)
CHECKPOINT_FOLDERS = (f"{CHECKPOINTS}/step-[0-9]*", f"{CHECKPOINTS}/best-[0-9]*")


class Choice(TypedDict):
    """The weights that `--keep_best` saved. Step 0 is the starting model, and a CE that is not finite is None."""

    step: int
    validation_ce: float | None
    starting_ce: float | None


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    format_version: int = FORMAT_VERSION
    base_model: str  # empty for a model trained from scratch
    base_revision: str | None = None  # a hub model's commit
    base_from_run: str | None = None  # a local model's relative path, for when the two are moved together
    starting_weights: list[str | None]  # digests of the base, and of it or the adapter that training started from
    prompt_type: str
    directions: list[str]
    settings: dict[str, Any]
    data: dict[str, Any]  # fingerprints and counts
    best: Choice | None = None
    finished: bool = False

    @classmethod
    def read(cls, path: Path) -> "RunRecord":
        with stored_json(path, COPY_OR_RETRAIN, FORMAT_VERSION) as stored:
            return cls(**stored)

    @classmethod
    def of(cls, folder: Path) -> "RunRecord | None":
        return cls.read(folder / RECORD) if (folder / RECORD).exists() else None

    @property
    def predates_regions(self) -> bool:
        """Then its data was read as under --join_regions."""
        return "join_regions" not in self.settings

    @property
    def first_stage(self) -> "RunRecord | None":
        """Of a --multiway run, if its folder is still there."""
        start = self.settings["from_peft_checkpoint"] or self.base_model if self.settings.get("multiway") else None
        return RunRecord.of(Path(start)) if start else None

    def write(self, folder: Path) -> None:
        files.write_json(folder / RECORD, asdict(self) | {"format_version": FORMAT_VERSION})


def name_base(adapter: Path, base: str, revision: str | None = None) -> None:
    with stored_json(adapter / ADAPTER_CONFIG, COPY_OR_RETRAIN) as config:
        files.write_json(adapter / ADAPTER_CONFIG, config | {"base_model_name_or_path": base, "revision": revision})


def matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)})


def model_files(folder: Path) -> list[Path]:
    """The weights, configuration and tokenizer in a folder."""
    return matching(folder, MODEL_FILES)
