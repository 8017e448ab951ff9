"""BLEU over FLORES-200's SentencePiece pieces, which is the same measure in every language."""

from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.fetching.datasets import local_copy
from llama_recipes_ext.data.fetching.download import Remote, download
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import build_lock
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.base import Figure
from llama_recipes_ext.scoring.metrics.bleu import Bleu


class SpBleu(Bleu):
    figures: ClassVar = {"spbleu": Figure("spBLEU")}
    by_default = False

    def __init__(self, settings: ScoringSettings, cache: ScoreCache) -> None:
        super().__init__(settings, cache)
        self.formula("en")

    @staticmethod
    @cache
    def formula(language: str, references: int = 1) -> Any:
        return _formula(references)


@cache
def _formula(references: int) -> Any:
    from sacrebleu.metrics import BLEU

    model = _pieces_model()
    try:
        return BLEU(tokenize="flores200", force=True, references=[[""]] * references)
    except (OSError, RuntimeError):
        raise XConstError(f"{model} is not spBLEU's SentencePiece model. Delete it, and it is fetched again.") from None


def _pieces_model() -> Path:
    """Fetched into sacrebleu's own place, which it would leave half written after a failure."""
    from sacrebleu.tokenizers import tokenizer_spm

    url = tokenizer_spm.SPM_MODELS["flores200"]["url"]
    path = Path(tokenizer_spm.SACREBLEU_DIR, "models", url.rpartition("/")[2])
    if path.exists():
        return path
    if local_copy():
        raise XConstError(f"Nothing is downloaded while XCONST_DATA is set. For spBLEU, save {url} as {path}.")
    with build_lock(path):
        return download(Remote(url), path)
