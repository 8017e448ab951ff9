"""The tokens that tell an encoder-decoder model which languages it reads and writes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_regional, language_name
from llama_recipes_ext.languages.regions import nearest

_OWN = re.compile(r"<2([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2}|_\d{3})?)>")
_NLLB = re.compile(r"([a-z]{3}_[A-Z][a-z]{3})|__([a-z]{2,3})__")  # deu_Latn, or M2M100's __de__
# Where NLLB or M2M100 lists a language only under its main variety, or under a code of its own.
_STAND_INS = {"no": "nb", "nb": "no", "ps": "pbt", "ff": "fuv", "qu": "quy", "nso": "ns"}


def language_token(code: str) -> str:
    """How models trained from scratch spell a language: `<2de>`, `<2zh_Hant>`, `<2pt_BR>`."""
    return f"<2{code}>"


@dataclass(frozen=True)
class LanguageTokens:
    """Either `source <2fr> </s>`, or NLLB's `deu_Latn source </s>` with `fra_Latn` opening the translation."""

    model: str
    ids: dict[str, int]  # by canonical language code
    leading: bool  # NLLB's way

    @classmethod
    def among(cls, controls: Mapping[str, int], model: str) -> "LanguageTokens":
        for pattern in (_OWN, _NLLB):
            found = [(match, number) for token, number in controls.items() if (match := pattern.fullmatch(token))]
            ids = {find_regional(code := match[match.lastindex or 1]) or code: number for match, number in found}
            if ids and pattern is _NLLB:
                ids = {code: ids[other] for code, other in _STAND_INS.items() if other in ids} | ids
            if ids:
                return cls(model, ids, leading=pattern is _NLLB)
        raise XConstError(
            f"{model} is an encoder-decoder model whose tokenizer names no language in a way that XConST knows: "
            f"NLLB's deu_Latn, M2M100's __de__, or {language_token('de')} as in models trained with --architecture."
        )

    def around(self, direction: Direction, source: list[int]) -> list[int]:
        """The encoder's input, without its end token."""
        src, tgt = self._id(direction.src), self._id(direction.tgt)
        return [src, *source] if self.leading else [*source, tgt]

    def opening(self, direction: Direction) -> list[int]:
        return [self._id(direction.tgt)] if self.leading else []

    def check_apart(self, targets: Iterable[str]) -> None:
        """Two regions with one token would be trained into a mixture, whichever is asked for later."""
        taken: dict[str, str] = {}
        for code in sorted(targets):
            if (other := taken.setdefault(nearest(code, self.ids), code)) != code:
                raise XConstError(
                    f"{self.model} has one token for {other} and {code}, so it can't learn which of them to write. "
                    "Keep one with --directions, or give --join_regions to train them as one language."
                )

    def _id(self, code: str) -> int:
        code = nearest(code, self.ids)
        if code not in self.ids:
            known = sorted(self.ids)
            near = [other for other in known if other.partition("_")[0] == code.partition("_")[0]]
            hint = f" It has {', '.join(near or known)}." if near or len(known) <= 40 else ""
            raise XConstError(f"{self.model} has no token for {language_name(code)} ({code}).{hint}")
        return self.ids[code]
