"""The flags of whatever runs a COMET model."""

from dataclasses import dataclass
from pathlib import Path

from llama_recipes_ext.config.fields import NOTHING, Settings, flag


@dataclass(frozen=True, kw_only=True)
class CometSettings(Settings):
    comet_python: Path | None = flag(None, "COMET's Python; else XCONST_COMET_PYTHON, or setup-comet's", NOTHING)
    comet_batch_size: int = flag(32, "segments that COMET scores at once", NOTHING, at_least=1)
