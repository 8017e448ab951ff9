"""Regions of a language: which of them a corpus keeps apart, and which one a request means."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from langcodes import Language, tag_distance

from llama_recipes_ext.languages.codes import (
    Direction,
    has_region,
    language_name,
    language_tag,
    same_language,
    without_region,
)

logger = logging.getLogger(__name__)
# Plain `pt` is Portugal's in gettext catalogues and Brazil's in CLDR.
_NO_USUAL_REGION = {"pt"}


def languages_of(directions: Iterable[Direction]) -> frozenset[str]:
    return frozenset(code for direction in directions for code in (direction.src, direction.tgt))


def regions_of(code: str, known: Iterable[str]) -> list[str]:
    """The known codes of the same language, the plain one included."""
    return sorted(other for other in known if same_language(code, other))


@dataclass(frozen=True)
class Naming:
    """What a corpus calls the codes that its files state. A region stays only beside another form of its language."""

    known: frozenset[str] = frozenset()  # a model's languages, whose regions stay apart in any corpus
    only_known: bool = False  # for data that measures the model: other regions are the plain language
    keep_lone: bool = False  # for rows that are written out again: a lone region stays, unless it is the usual one

    def codes(self, stated: Collection[str]) -> dict[str, str]:
        return {code: code if self._stays(code, stated) else without_region(code) for code in stated}

    def _stays(self, code: str, stated: Collection[str]) -> bool:
        if code in self.known or self.only_known:
            return code in self.known
        forms, known_forms = set(regions_of(code, stated)), regions_of(code, self.known)
        if any(map(has_region, known_forms)):
            forms.update(known_forms)
        if forms == {code}:
            return self.keep_lone and not _is_usual(code)
        return not (without_region(code) in forms and _is_usual(code))


BY_CONTENT = Naming()


def _is_usual(code: str) -> bool:
    """Whether the plain language stands for this region, as `de` does for `de_DE`."""
    plain = without_region(code)
    return plain not in _NO_USUAL_REGION and code == f"{plain}_{Language.get(plain).maximize().territory}"


def meant(code: str, offered: Collection[str]) -> list[str]:
    """What a code selects in data: itself, else the plain language. A plain code else selects all its regions."""
    for own in (code, without_region(code)):
        if own in offered:
            return [own]
    return [] if has_region(code) else regions_of(code, offered)


def directions_meant(wanted: Iterable[Direction], offered: Collection[str]) -> list[Direction]:
    """A language that selects nothing stays as it is, to be reported as missing."""
    sides = ([meant(code, offered) or [code] for code in (each.src, each.tgt)] for each in wanted)
    return list(dict.fromkeys(Direction(*pair) for both in sides for pair in product(*both)))


def nearest(code: str, known: Collection[str]) -> str:
    """The code itself if it is known, else the plain language, else the known region that CLDR finds closest."""
    choices = meant(code, known) or regions_of(code, known) or [without_region(code)]
    return min(choices, key=lambda region: tag_distance(code, region)) if len(choices) > 1 else choices[0]


@lru_cache(maxsize=4096)  # so that it is said once
def nearest_aloud(code: str, known: frozenset[str]) -> str:
    """`nearest`, with a warning when it had to choose a region."""
    found, regions = nearest(code, known), regions_of(code, known)
    if found not in (code, without_region(code)):
        choices = ", ".join(map(language_tag, regions))
        logger.warning(f"{language_tag(code)} is taken as {language_name(found)}. This model knows {choices}.")
    return found
