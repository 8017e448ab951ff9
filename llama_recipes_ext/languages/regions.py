"""Regions of a language: which of them a corpus keeps apart, and which one a request means."""

import logging
from collections.abc import Collection, Iterable
from functools import lru_cache

from langcodes import tag_distance

from llama_recipes_ext.languages.codes import Direction, language_name, language_tag, without_region

logger = logging.getLogger(__name__)


def languages_of(directions: Iterable[Direction]) -> frozenset[str]:
    return frozenset(code for direction in directions for code in (direction.src, direction.tgt))


def regions_of(code: str, known: Iterable[str]) -> list[str]:
    """The known codes of the same language, the plain one included."""
    return sorted(other for other in known if without_region(other) == without_region(code))


def nearest(code: str, known: Collection[str]) -> str:
    """The code itself if it is known, else the plain language, else the known region that CLDR finds closest."""
    plain, regions = without_region(code), regions_of(code, known)
    if code in known:
        return code
    if plain in known or not regions:
        return plain
    return min(regions, key=lambda region: tag_distance(code, region))


@lru_cache(maxsize=4096)  # so that it is said once
def nearest_aloud(code: str, known: frozenset[str]) -> str:
    """`nearest`, with a warning when it had to choose a region."""
    found, regions = nearest(code, known), regions_of(code, known)
    if found not in (code, without_region(code)):
        choices = ", ".join(map(language_tag, regions))
        logger.warning(f"{language_tag(code)} is taken as {language_name(found)}. This model knows {choices}.")
    return found
