"""The languages on offer, under the codes that LibreTranslate's clients use."""

import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from fastapi import HTTPException

from llama_recipes_ext.languages.codes import Direction, find_regional, language_name, language_tag, without_region
from llama_recipes_ext.languages.regions import languages_of, nearest
from llama_recipes_ext.translator.requests import warn_of_untrained

logger = logging.getLogger(__name__)
_OLDER_CODES = {"zt": "zh-Hant", "pb": "pt-BR"}
_STAND_INS = {"no": "nb", "nb": "no"}  # corpora and clients have either name for written Norwegian
# Mastodon and Discourse offer a translation only if they find their own code in the list.
_CLIENTS_CODES = ("iw", "nb", "no", "tl", "zh", "zh-CN", "zh-HK", "zh-TW")
_USUAL = ("ar", "cs", "de", "en", "es", "fr", "hi", "is", "it", "ja", "ko", "nl", "pl", "pt", "ru", "tr", "uk", "zh")


class Language(NamedTuple):
    code: str  # as the model knows it
    tag: str  # as the client asked for it, for a document's header


class Catalogue:
    """Every source is offered with every target: directions that a run never saw are what XConST is for."""

    def __init__(self, chosen: Sequence[str], trained: Collection[Direction] | None) -> None:
        """`chosen` has the model's own codes."""
        if chosen or not trained:
            self.sources = self.targets = sorted(set(chosen or _USUAL))
        else:
            self.targets = sorted({direction.tgt for direction in trained})
            self.sources = sorted(languages_of(trained))
        self._trained = languages_of(trained or ())
        if not chosen and not trained:
            logger.warning(f"The model records no languages; offering {', '.join(_USUAL)}. Choose with --languages.")
        warn_of_untrained(self.targets, trained)

    def source(self, word: str) -> Language:
        return self._offered(word, self.sources)

    def target(self, word: str) -> Language:
        return self._offered(word, self.targets)

    def listing(self) -> list[dict[str, Any]]:
        """Each language under its own code, and then again under any other that clients look for."""
        targets = list(self._spellings(self.targets))
        return [
            {"code": word, "name": language_name(code), "targets": targets}
            for word, code in self._spellings(self.sources).items()
        ]

    def _spellings(self, codes: Sequence[str]) -> dict[str, str]:
        plain = [public_code(without_region(code)) for code in codes]
        words = [*map(public_code, codes), *plain, *_CLIENTS_CODES]
        return {word: code for word in words if (code := self._meant(word, codes))}

    def _offered(self, word: str, codes: Sequence[str]) -> Language:
        tag = _OLDER_CODES.get(word.lower(), word)
        code = self._meant(tag, codes) if len(tag) <= 64 else None
        if code is None:
            raise HTTPException(400, f"{word[:64]} is not supported")
        return Language(code, language_tag(tag))

    def _meant(self, word: str, codes: Sequence[str]) -> str | None:
        asked = find_regional(word)
        if asked is None:
            return None
        # A region that the model tells apart is never answered with another.
        code = asked if asked in self._trained else nearest(asked, codes)
        return next((each for each in (code, _STAND_INS.get(code)) if each in codes), None)


def public_code(code: str) -> str:
    return "zh-Hans" if code == "zh" else language_tag(code)
