"""sacreBLEU."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import language_script
from llama_recipes_ext.scoring.metrics.base import Figure
from llama_recipes_ext.scoring.metrics.counted import CountedMetric
from llama_recipes_ext.scoring.metrics.ngrams import Integers, bleu_statistics

# By the target's script. sacrebleu has no word tokenizer for the scripts that get `char`, which put no spaces between
# words; its SentencePiece tokenizers would need a download.
_TOKENIZERS = {"Hans": "zh", "Hant": "zh", "Jpan": "ja-mecab", "Kore": "ko-mecab"}
_TOKENIZERS |= dict.fromkeys(["Thai", "Laoo", "Khmr", "Mymr", "Tibt"], "char")


class Bleu(CountedMetric):
    figures: ClassVar = {"bleu": Figure("BLEU")}

    @staticmethod
    @cache
    def formula(language: str, references: int = 1) -> Any:
        from sacrebleu.metrics import BLEU

        tokenizer = _TOKENIZERS.get(language_script(language), "13a")
        try:
            return BLEU(tokenize=tokenizer, force=True, references=[[""]] * references)
        except RuntimeError:
            raise XConstError(
                f"BLEU needs the {tokenizer} tokenizer. Run pip install 'sacrebleu[ja,ko]', which on Python 3.15 needs "
                "MeCab and a compiler. Or use Python 3.14, or leave bleu out of --metrics."
            ) from None

    @classmethod
    def count(cls, hypotheses: Sequence[str], references: Sequence[Sequence[str]], language: str) -> Integers:
        if len(references) > 1:
            return super().count(hypotheses, references, language)
        bleu = cls.formula(language)
        written, wanted = ([bleu.tokenizer(text.rstrip()) for text in side] for side in (hypotheses, *references))
        return bleu_statistics(written, wanted, bleu.max_ngram_order)
