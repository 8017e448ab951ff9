"""Finding a COMET checkpoint and its encoder's tokenizer, on disk or on the Hugging Face hub."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from llama_recipes_ext.errors import XConstError

logger = logging.getLogger(__name__)

HUB_TIMEOUT_SECONDS = 10
# A folder is whole when it holds one file of each group.
MODEL_FILES = (("hparams.yaml",), ("checkpoints/model.ckpt",))
ENCODER_FILES = (("config.json",), ("tokenizer.json", "sentencepiece.bpe.model", "sentencepiece.model", "vocab.txt"))
TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")


def find_checkpoint(model: str) -> Path:
    """The checkpoint of a hub model, a folder or a .ckpt file. After this, loading it needs no network."""
    import yaml

    checkpoint = Path(model).expanduser().absolute()
    if not checkpoint.is_file():
        checkpoint = _folder(model, MODEL_FILES) / "checkpoints" / "model.ckpt"
    settings = checkpoint.parent.parent / "hparams.yaml"
    try:
        encoder = yaml.safe_load(settings.read_bytes())["pretrained_model"]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        raise XConstError(f"{settings} is missing, or is not plain YAML that names a pretrained_model.") from None
    _folder(str(encoder), ENCODER_FILES)
    return checkpoint


def _folder(name: str, groups: Sequence[Sequence[str]]) -> Path:
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir():
        if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            raise XConstError(f"COMET needs {name}, which is neither a folder nor the name of a model on the hub.")
        folder = _from_hub(name, groups)
    if missing := _missing(folder, groups):
        raise XConstError(f"COMET needs {missing[0]} in {name}, which has none.")
    return folder


def _from_hub(name: str, groups: Sequence[Sequence[str]]) -> Path:
    from huggingface_hub import model_info, snapshot_download

    wanted = [file for group in (*groups, TOKENIZER_SETTINGS) for file in group]
    with suppress(OSError, ValueError):
        cached = Path(snapshot_download(name, allow_patterns=wanted, local_files_only=True))
        if not _missing(cached, groups):
            return cached
    try:
        model_info(name, timeout=HUB_TIMEOUT_SECONDS)  # one try: a download would retry for minutes
        logger.info("Downloading %s for COMET.", name)
        return Path(snapshot_download(name, allow_patterns=wanted))
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        # Its message may quote an address with a password in it.
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise XConstError(
            f"{name} could not be downloaded for COMET ({f'HTTP {status}' if status else type(error).__name__}). "
            "Check its name and the network, run `hf auth login` if it is gated, or give a folder in its "
            "place, as in --comet_model FOLDER."
        ) from None


def _missing(folder: Path, groups: Sequence[Sequence[str]]) -> list[str]:
    return [group[0] for group in groups if not any((folder / file).is_file() for file in group)]
