"""The tokens that tell an encoder-decoder model which languages it reads and writes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, find_regional, language_name
from llama_recipes_ext.languages.regions import nearest

# Where NLLB or M2M100 lists a language only under its main variety, or under a code of its own.
_STAND_INS = {"no": "nb", "nb": "no", "ps": "pbt", "ff": "fuv", "qu": "quy", "nso": "ns"}


class Convention(NamedTuple):
    """How a family spells a language, and where its tokens stand: `src`, `tgt`, and `end` for the end token."""

    spelling: str
    before: tuple[str, ...] = ()  # the source text
    after: tuple[str, ...] = ("end",)
    opening: tuple[str, ...] = ()  # of the translation
    opens_decoder: bool = False  # with no start token before it

    def tokens_in(self, vocabulary: Mapping[str, int]) -> dict[str, int]:
        pattern = re.compile(self.spelling)
        return {token: number for token, number in vocabulary.items() if pattern.fullmatch(token)}


OWN = Convention(r"<2([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2}|_\d{3})?)>", after=("tgt", "end"))
NLLB = Convention(r"([a-z]{3}_[A-Z][a-z]{3})|__([a-z]{2,3})__", ("src",), opening=("tgt",))  # and M2M100
MBART_50 = Convention(r"([a-z]{2})_[A-Z]{2}", ("src",), opening=("tgt",))
MBART_25 = Convention(MBART_50.spelling, after=("end", "src"), opening=("tgt",), opens_decoder=True)
MADLAD = Convention(OWN.spelling, ("tgt",))
MARIAN = Convention(r">>(\w+)<<", ("tgt",))


def language_token(code: str) -> str:
    """How models trained from scratch spell a language: `<2de>`, `<2zh_Hant>`, `<2pt_BR>`."""
    return f"<2{code}>"


@dataclass(frozen=True)
class LanguageTokens:
    model: str
    ids: dict[str, int]  # by canonical language code
    convention: Convention

    @classmethod
    def among(
        cls, vocabulary: Mapping[str, int], model: str, conventions: Iterable[Convention] = (OWN, NLLB)
    ) -> "LanguageTokens":
        """Of two tokens for one language, the one with its canonical code counts, or else the later."""
        for convention in conventions:
            matches = (match for token in vocabulary if (match := re.fullmatch(convention.spelling, token)))
            written = {match[match.lastindex or 1]: vocabulary[match[0]] for match in matches}
            ids = {find_regional(code) or code: number for code, number in written.items()}
            ids |= {code: number for code, number in written.items() if code in ids}
            if convention is not OWN:
                ids = {code: ids[other] for code, other in _STAND_INS.items() if other in ids} | ids
            if ids:
                return cls(model, ids, convention)
        raise XConstError(
            f"{model} is an encoder-decoder model that names its languages in no way that XConST knows. It knows "
            "those of NLLB, M2M100, mBART, Marian, T5 and MADLAD, and of models trained with --architecture."
        )

    def placed(self, roles: tuple[str, ...], direction: Direction, end_id: int) -> list[int]:
        """The tokens of one of the convention's places."""
        return [end_id if role == "end" else self._id(getattr(direction, role)) for role in roles]

    def check_known(self, direction: Direction) -> None:
        """A model that was trained here has tokens for all its languages, sources too."""
        if self.convention is OWN:
            self._id(direction.src)

    def check_apart(self, targets: Iterable[str]) -> None:
        """Two regions with one token would be trained into a mixture, whichever is asked for later."""
        check_apart(self.model, {code: nearest(code, self.ids) for code in targets})

    def _id(self, code: str) -> int:
        code = nearest(code, self.ids)
        if code not in self.ids:
            known = sorted(self.ids)
            near = [other for other in known if other.partition("_")[0] == code.partition("_")[0]]
            hint = f" It has {', '.join(near or known)}." if near or len(known) <= 40 else ""
            raise XConstError(f"{self.model} has no token for {language_name(code)} ({code}).{hint}")
        return self.ids[code]


def check_apart(model: str, marks: Mapping[str, str]) -> None:
    """`marks` has what the model is told for each target language."""
    taken: dict[str, str] = {}
    for code in sorted(marks):
        if (other := taken.setdefault(marks[code], code)) != code:
            raise XConstError(
                f"{model} has one token for {other} and {code}, so it can't learn which of them to write. "
                "Keep one with --directions, or give --join_regions to train them as one language."
            )
