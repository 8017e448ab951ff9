"""Whether the language that a catalogue states is the one that is wanted."""

from pathlib import Path

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language, region_in


def is_language(stated: str, tag: str) -> bool:
    """A plain language matches each of its regions, but two regions differ."""
    regions = {region_in(stated), region_in(tag)} - {None}
    return find_language(stated) == find_language(tag) and len(regions) < 2


def is_other_language(stated: str, tag: str) -> bool:
    """A template's `LANGUAGE` is none."""
    return find_language(stated) is not None and not is_language(stated, tag)


def holds_other_language(path: Path, stated: str, tag: str) -> XConstError:
    return XConstError(
        f"{path} holds translations into {stated}, and the target is {tag}. A catalogue has one target language: "
        "translate its template into a file of its own, or correct the language that it states."
    )
