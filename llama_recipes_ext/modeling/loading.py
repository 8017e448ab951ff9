"""Loading tokenizers and models. No remote code runs unless asked for, and pickles may hold only tensors."""

import logging
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
)

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.hub import split_revision
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.config.training import QuantizationSettings
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.errors import XConstError, require
from llama_recipes_ext.modeling.attention import trains_packed
from llama_recipes_ext.modeling.limits import barred_tokens, context_limit, end_tokens

logger = logging.getLogger(__name__)


def load_tokenizer(name: str, trust_remote_code: bool = False, config: Any = None) -> Any:
    """`config` is for a folder that has no config.json of transformers', which takes part in choosing the class."""
    repository, revision = split_revision(name)
    with _explained(name):
        return AutoTokenizer.from_pretrained(
            repository, revision=revision, trust_remote_code=trust_remote_code, config=config
        )


def read_config(name: str, trust_remote_code: bool = False) -> Any:
    repository, revision = split_revision(name)
    with _explained(name):
        return AutoConfig.from_pretrained(repository, revision=revision, trust_remote_code=trust_remote_code)


def load_config(name: str, trust_remote_code: bool = False) -> Any:
    """Also warns of a model that will be slow."""
    config = read_config(name, trust_remote_code)
    if not trains_packed(config):
        logger.warning(f"{name} ({config.model_type}) has no fast path, so it takes padded batches and `generate`.")
    return config


def empty_model(config: Any, dtype: torch.dtype, trust_remote_code: bool = False) -> Any:
    """The model's shapes, with no memory behind them."""
    kind = _auto_class(config)
    with _explained(config.name_or_path), torch.device("meta"):
        return kind.from_config(config, dtype=dtype, trust_remote_code=trust_remote_code)


def load_model(
    name: str, dtype: torch.dtype, device: torch.device, trust_remote_code: bool = False, quantization: Any = None
) -> Any:
    # Given .bin weights, transformers would ask the hub in the background to open a pull request converting them.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    kind = _auto_class(read_config(name, trust_remote_code))
    repository, revision = split_revision(name)
    with _explained(name):
        loaded: Any = kind.from_pretrained(
            repository,
            revision=revision,
            dtype=dtype,
            device_map={"": device},
            trust_remote_code=trust_remote_code,
            weights_only=True,
            output_loading_info=True,
            **({"quantization_config": quantization} if quantization else {}),
        )
    model, report = loaded
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise XConstError(f"{name} lacks weights that its model needs, such as {min(report['missing_keys'])}.")
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):  # a 4-bit shortcut of bitsandbytes that has no gradient
            module.support_avx512bf16_for_cpu = False
    return model.eval()


def with_adapter(model: Any, name: str, trainable: bool = False) -> Any:
    import_bitsandbytes()
    from peft import PeftModel

    repository, revision = split_revision(name)
    with _explained(name):
        adapted = PeftModel.from_pretrained(
            model, repository, revision=revision, is_trainable=trainable, torch_device=str(model.device)
        )
    if adapted.active_peft_config.is_prompt_learning:
        raise XConstError(f"{name} is a prompt-tuning adapter; only adapters on weights are supported.")
    return adapted


def quantization_config(bits: str | None, dtype: torch.dtype, settings: QuantizationSettings) -> Any:
    if bits is None:
        return None
    require("bitsandbytes", "--quantization", extra="quantization")
    import_bitsandbytes()
    if bits == "8bit":
        return transformers.BitsAndBytesConfig(load_in_8bit=True)
    return transformers.BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=settings.quant_type,
        bnb_4bit_use_double_quant=settings.use_double_quant,
        bnb_4bit_compute_dtype=dtype,
    )


def import_bitsandbytes() -> None:
    """Call before peft, which imports it if installed: on some CPUs that import would run a kernel from the hub."""
    if "bitsandbytes" in sys.modules or find_spec("bitsandbytes") is None:
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    fetcher = sys.modules.pop("kernels", None)
    sys.modules["kernels"] = None  # type: ignore[assignment]  # makes importing it fail
    try:
        import bitsandbytes  # noqa: F401
    finally:
        del sys.modules["kernels"]
        sys.modules.update({"kernels": fetcher} if fetcher else {})


def decoder_layers(model: Any) -> list[torch.nn.Module]:
    """The model's repeated blocks. An encoder-decoder's encoder comes first."""
    encoder = _layers(model.get_encoder()) if model.config.is_encoder_decoder else []
    return encoder + (_layers(model.get_decoder()) or _layers(model))  # some call their head the decoder


def _layers(stack: torch.nn.Module) -> list[torch.nn.Module]:
    lists = (list(module) for module in stack.modules() if isinstance(module, torch.nn.ModuleList))
    return max(lists, key=len, default=[])


def _auto_class(config: Any) -> Any:
    """A model that also reads images translates with its language model alone."""
    kinds: list[Any] = (
        [AutoModelForSeq2SeqLM] if config.is_encoder_decoder else [AutoModelForCausalLM, AutoModelForImageTextToText]
    )
    for kind in kinds:
        if type(config) in kind._model_mapping or kind.__name__ in getattr(config, "auto_map", ()):
            return kind
    raise XConstError(f"{config.name_or_path} is a {config.model_type} model, which does not write text from text.")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise XConstError(f"{name} does not fit the GPU's free memory. Give --quantization 4bit.") from None
    except pickle.UnpicklingError:
        raise XConstError(f"Cannot load {name}: its weights are a pickle that holds more than tensors.") from None
    except Exception as error:
        _check_json_files(Path(name))
        if not isinstance(error, OSError | ValueError | SafetensorError):
            raise
        if "trust_remote_code" in str(error):
            raise XConstError(f"{name} brings its own code. If you trust it, give --trust_remote_code.") from None
        raise XConstError(f"Cannot load {name}: {error}") from None


def _check_json_files(folder: Path) -> None:
    """The libraries do not say which of a model's files they could not parse."""
    for path in runs.model_files(folder) if folder.is_dir() else ():
        if path.suffix == ".json":
            with stored_json(path, runs.COPY_OR_RETRAIN):
                pass


def save_tokenizer(tokenizer: Any, folder: Path) -> None:
    try:
        tokenizer.save_pretrained(folder)
    except Exception as error:  # the tokenizers library raises nothing more exact
        raise OSError(f"Could not write the tokenizer: {error}") from None


def plain_generation_config(model: Any, tokenizer: Any, prompt_type: str) -> transformers.GenerationConfig:
    """For saving with the model, whose own may turn on sampling or penalties."""
    ends = end_tokens(model, text_encoder(tokenizer, model.config).ends(prompt_type))
    pad = ends[0] if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    config = transformers.GenerationConfig(bos_token_id=tokenizer.bos_token_id, eos_token_id=ends, pad_token_id=pad)
    if model.config.is_encoder_decoder:
        config.decoder_start_token_id = model.config.decoder_start_token_id
        config.max_length = context_limit(model.config)
        config.suppress_tokens = barred_tokens(model.config) or None
    return config
