"""The flags of `finetuning.py` and `xconst finetune`. Names follow llama-recipes; defaults follow the paper."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts.runs import DEFAULT_RUN
from llama_recipes_ext.config import llama_recipes
from llama_recipes_ext.config.architectures import T5_TYPES, Architecture
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.config.fields import CORPUS, DATA, FILE, MODEL, NOTHING, OUTPUT, SCORES, WEIGHTS, Settings, flag
from llama_recipes_ext.errors import XConstError

PAPER_PAIRS_PER_STEP = 256
PAPER_MODEL = "haoranxu/ALMA-7B-Pretrain"
_MOST_HELD_OUT = 512


@dataclass(frozen=True, kw_only=True)
class LoraSettings(Settings):
    r: int = flag(16, "rank of the adapters", WEIGHTS, at_least=1)
    lora_alpha: int = flag(32, "the adapters' output is scaled by lora_alpha / r", WEIGHTS, at_least=1)
    lora_dropout: float = flag(0.05, "dropout on the adapters' input", WEIGHTS, at_least=0, at_most=0.95)
    target_modules: tuple[str, ...] = flag(("down_proj",), "linear layers that get adapters", WEIGHTS)


@dataclass(frozen=True, kw_only=True)
class FsdpSettings(Settings):
    sharding_strategy: Literal["FULL_SHARD", "SHARD_GRAD_OP", "HYBRID_SHARD", "NO_SHARD"] | None = flag(
        None, "by default full weights are sharded, and a LoRA base only when it does not fit", NOTHING
    )
    sharding_group_size: int = flag(0, "ranks that share a copy in HYBRID_SHARD; 0 is one node", NOTHING, at_least=0)
    fsdp_activation_checkpointing: bool | None = flag(None, "recompute activations; by default if needed", NOTHING)


@dataclass(frozen=True, kw_only=True)
class QuantizationSettings(Settings):
    quant_type: Literal["nf4", "fp4"] = flag("nf4", "the 4-bit format", WEIGHTS)
    use_double_quant: bool = flag(False, "quantise the 4-bit scales too", WEIGHTS)


@dataclass(frozen=True, kw_only=True)
class WandbSettings(Settings):
    project: str = flag("xconst", "W&B project", NOTHING)
    entity: str | None = flag(None, "W&B team or user", NOTHING)
    job_type: str | None = flag(None, "W&B job type", NOTHING)
    tags: tuple[str, ...] = flag((), "W&B tags", NOTHING)
    group: str | None = flag(None, "W&B group", NOTHING)
    notes: str | None = flag(None, "W&B notes", NOTHING)
    mode: Literal["online", "offline", "disabled"] | None = flag(None, "W&B mode", NOTHING)


@dataclass(frozen=True, kw_only=True)
class FinetuneSettings(CorpusSettings):
    """Finetune a language model for translation with the XConST loss. With no flags, this is the paper's run."""

    fixed_flags = llama_recipes.FIXED_FLAGS
    flag_groups = llama_recipes.FLAG_GROUPS

    model_name: str = flag(PAPER_MODEL, "a Hugging Face model or a folder", WEIGHTS, MODEL)
    tokenizer_name: str | None = flag(None, "a tokenizer other than the model's own", WEIGHTS, MODEL)
    trust_remote_code: bool = flag(False, "run Python code that comes with the model", NOTHING)
    output_dir: Path = flag(DEFAULT_RUN, "the run folder; the same command resumes it", NOTHING)
    overwrite: bool = flag(False, "delete a finished or different run in output_dir, and start anew", NOTHING)

    architecture: str | None = flag(None, "an encoder-decoder from scratch: 12E6D, 24E12D, student or mEnD", WEIGHTS)
    model_width: int | None = flag(None, "the architecture's width: 768, or 512 for student", WEIGHTS, at_least=64)
    vocab_size: int | None = flag(None, "its vocabulary: 64,000, or less for little data", WEIGHTS, at_least=300)
    dropout: float | None = flag(None, "replaces an encoder-decoder's own dropout", WEIGHTS, at_least=0, at_most=0.95)

    multiway: bool = flag(False, "then make X-Y pairs with the model, and train on those and the data", WEIGHTS)
    pairs_per_direction: int | None = flag(None, "most that it makes: 1,000, or fewer in a short run", DATA, at_least=1)

    instruction_path: tuple[str, ...] = flag((), "Alpaca-format JSON files to mix in, with CE only", DATA, FILE)
    monolingual_path: tuple[str, ...] = flag((), "files of plain text to mix in, with CE only", DATA, FILE)
    sampling_temperature: float | None = flag(None, "draw directions by size ^ (1 / this)", WEIGHTS, at_least=0.1)
    xconst_alpha: float = flag(0.1, "weight of the KL term; 0 is plain finetuning", WEIGHTS, at_least=0)
    prompt_type: str | None = flag(
        None,
        f"{', '.join(prompts.NAMES)} or a template; the starting run's, chat for an instruct model, or gpt-mt",
        WEIGHTS,
    )
    context_length: int = flag(512, "pairs with more tokens in a view are left out", WEIGHTS, at_least=4)

    pairs_per_step: int | None = flag(None, "over all ranks; 256, or fitted to the data", WEIGHTS, at_least=1)
    batch_size_training: int | None = flag(None, "pairs a step = this x accumulation x ranks", WEIGHTS, at_least=1)
    gradient_accumulation_steps: int | None = flag(None, "see batch_size_training", WEIGHTS, at_least=1)
    num_epochs: int | None = flag(None, "passes over the data; 1, or fitted to the data", WEIGHTS, at_least=1)
    max_train_step: int = flag(0, "stop after this many optimizer steps; 0 is no limit", WEIGHTS, at_least=0)
    lr: float | None = flag(None, "peak rate: 2e-5, 1e-4 with use_peft, or fitted to the model", WEIGHTS, at_least=0)
    optimizer: Literal["adamw", "radam"] | None = flag(None, "adamw by default, radam with architecture", WEIGHTS)
    lr_schedule: Literal["constant", "linear", "cosine", "inverse_sqrt"] | None = flag(
        None, "after warm-up: constant, but linear for a fitted rate and inverse_sqrt with architecture", WEIGHTS
    )
    warmup_steps: int | None = flag(None, "0 at a constant rate, else 10% of the run to 10,000", WEIGHTS, at_least=0)
    gamma: float = flag(1.0, "the rate is multiplied by this after each epoch", WEIGHTS, at_least=0)
    weight_decay: float = flag(0.0, "decoupled weight decay", WEIGHTS, at_least=0)
    gradient_clipping: bool = flag(True, "clip the gradient's norm", WEIGHTS)
    gradient_clipping_threshold: float = flag(1.0, "the norm to clip at", WEIGHTS, at_least=1e-9)
    seed: int = flag(42, "fixes data order, initialisation and dropout", WEIGHTS, at_least=0, at_most=2**32 - 1)

    use_peft: bool = flag(False, "train LoRA adapters instead of all weights", WEIGHTS)
    from_peft_checkpoint: str = flag("", "start from this LoRA adapter", WEIGHTS, MODEL)
    lora_config: LoraSettings = field(default_factory=LoraSettings)
    freeze_layers: bool = flag(False, "leave the first layers as they are", WEIGHTS)
    num_freeze_layers: int = flag(1, "how many layers freeze_layers leaves", WEIGHTS, at_least=0)
    quantization: Literal["4bit", "8bit"] | None = flag(None, "QLoRA: quantise the frozen weights", WEIGHTS)
    quantization_config: QuantizationSettings = field(default_factory=QuantizationSettings)
    fp8: bool = flag(False, "multiply by frozen weights in FP8: faster on Ada and Hopper, but not exact", WEIGHTS)
    mixed_precision: bool | None = flag(None, "compute in 16 bits; by default where the hardware has them", WEIGHTS)

    fsdp_config: FsdpSettings = field(default_factory=FsdpSettings)
    token_budget: int | None = flag(None, "tokens per forward pass; by default what fits", NOTHING, at_least=1)
    compile: bool | None = flag(None, "compile the layers; by default on a GPU, for a long enough run", NOTHING)
    save_every: int | None = flag(None, "steps between checkpoints, 0 for none; else a minute", NOTHING, at_least=0)
    keep_checkpoints: int = flag(1, "checkpoints kept while training", NOTHING, at_least=1)
    save_optimizer: bool = flag(False, "keep a checkpoint of the last step beside the final model", NOTHING)

    run_validation: bool = flag(True, "hold out some pairs, report their loss, and translate them at the end", WEIGHTS)
    validation_pairs: int | None = flag(None, "to hold out: 1% up to 512, or fitted to the data", DATA, at_least=1)
    validation_path: tuple[str, ...] = flag((), "validate on these files instead", DATA, CORPUS)
    validate_every: int = flag(0, "steps between validations, besides the end of each epoch", OUTPUT, at_least=0)
    keep_best: bool = flag(False, "save the model with the lowest validation CE, even the starting one", WEIGHTS)
    max_eval_step: int = flag(0, "validate on at most this x val_batch_size x ranks pairs", OUTPUT, at_least=0)
    val_batch_size: int = flag(1, "see max_eval_step", OUTPUT, at_least=1)
    validation_samples: int = flag(0, "validation pairs to translate, for chrF and off-target", OUTPUT, at_least=0)
    lid_model: Path | None = flag(None, "fastText model for validation_samples; lid.176 by default", SCORES, FILE)

    use_tensorboard: bool = flag(False, "log to output_dir/tensorboard", NOTHING)
    use_wandb: bool = flag(False, "log to Weights & Biases", NOTHING)
    wandb_config: WandbSettings = field(default_factory=WandbSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        prompts.training_templates(self.prompt_name)
        if self.architecture is not None:
            Architecture.parse(self.architecture, self.model_width)
        for broken, message in self._rules():
            if broken:
                raise XConstError(message)

    def _rules(self) -> list[tuple[object, str]]:
        needs_peft = self.quantization or self.fp8 or self.from_peft_checkpoint or self.lora_config != LoraSettings()
        sharded = self.fsdp_config.sharding_strategy not in (None, "NO_SHARD")
        validates = self.validation_path or self.validation_samples or self.validate_every or self.keep_best
        pretrained = self.model_name != PAPER_MODEL or self.tokenizer_name or self.use_peft or self.freeze_layers
        return [
            (
                needs_peft and not self.use_peft,
                "--quantization, --fp8, --from_peft_checkpoint and --lora_config need --use_peft.",
            ),
            (self.quantization and self.fp8, "Give --quantization or --fp8, not both."),
            ((self.quantization or self.fp8) and sharded, "Quantised and FP8 weights cannot be sharded."),
            (
                self.from_peft_checkpoint and self.lora_config != LoraSettings(),
                "--from_peft_checkpoint brings its own LoRA settings; leave --lora_config out.",
            ),
            (
                self.pairs_per_step and self.sized_per_rank,
                "Give --pairs_per_step, or --batch_size_training and --gradient_accumulation_steps, not both.",
            ),
            (
                validates and not self.run_validation,
                "--validation_path, --validation_samples, --validate_every and --keep_best need --run_validation True.",
            ),
            (
                self.validation_pairs and not self.holds_pairs_out,
                "--validation_pairs goes with neither --validation_path nor --run_validation False.",
            ),
            (
                self.architecture and pretrained,
                "--architecture starts from nothing: leave out --model_name, --tokenizer_name, --use_peft and "
                "--freeze_layers.",
            ),
            (
                (self.model_width or self.vocab_size) and not self.architecture,
                "--model_width and --vocab_size need --architecture.",
            ),
            (self.pairs_per_direction and not self.multiway, "--pairs_per_direction needs --multiway."),
            (self.dropout is not None and self.use_peft, "With --use_peft, dropout is --lora_config.lora_dropout."),
        ]

    @property
    def from_scratch(self) -> Architecture | None:
        return Architecture.parse(self.architecture, self.model_width) if self.architecture else None

    @property
    def model_label(self) -> str:
        return f"--architecture {self.architecture}" if self.architecture else self.model_name

    def lora_targets(self, config: Any) -> tuple[str, ...]:
        """The default, `down_proj`, has other names in encoder-decoder models."""
        if not config.is_encoder_decoder or self.lora_config.target_modules != LoraSettings().target_modules:
            return self.lora_config.target_modules
        return ("wo",) if config.model_type in T5_TYPES else ("fc2",)

    @property
    def prompt_name(self) -> str:
        return prompts.DEFAULT if self.prompt_type is None else self.prompt_type

    @property
    def learning_rate(self) -> float:
        if self.lr is not None:
            return self.lr
        return self.from_scratch.peak_rate if self.from_scratch else 1e-4 if self.use_peft else 2e-5

    @property
    def epochs(self) -> int:
        return self.num_epochs or 1

    @property
    def holds_pairs_out(self) -> bool:
        return self.run_validation and not self.validation_path

    @property
    def optimizer_name(self) -> str:
        return self.optimizer or ("radam" if self.architecture else "adamw")

    @property
    def schedule_name(self) -> str:
        return self.lr_schedule or ("inverse_sqrt" if self.architecture else "constant")

    @property
    def sized_per_rank(self) -> bool:
        return bool(self.batch_size_training or self.gradient_accumulation_steps)

    def held_out(self, pairs: int) -> int:
        """The most of a corpus's `pairs` that validation takes."""
        return (self.validation_pairs or min(pairs // 100, _MOST_HELD_OUT)) if self.holds_pairs_out else 0

    def validation_size(self, ranks: int, available: int) -> int:
        return self.max_eval_step * self.val_batch_size * ranks or available

    def step_size(self, ranks: int) -> int:
        """Pairs per optimizer step. A missing factor takes llama-recipes' default."""
        if self.sized_per_rank:
            return (self.batch_size_training or 4) * (self.gradient_accumulation_steps or 1) * ranks
        return self.pairs_per_step or PAPER_PAIRS_PER_STEP
