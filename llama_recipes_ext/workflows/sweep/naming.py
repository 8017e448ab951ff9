"""The name of a command's folder, which follows from what decides its result and from nothing else."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from llama_recipes_ext import files, prompts
from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.fields import NOTHING, SCORES, Flag, Input, flags_of
from llama_recipes_ext.data.reading.corpus import content_of, named_regions
from llama_recipes_ext.data.reading.discovery import find_sources, local_files, local_matches
from llama_recipes_ext.data.reading.grouping import group_files, group_unaligned
from llama_recipes_ext.data.reading.names import direction_in_name
from llama_recipes_ext.data.reading.rows import Source
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import has_region
from llama_recipes_ext.languages.regions import BY_CONTENT
from llama_recipes_ext.workflows.inputs import entries_of
from llama_recipes_ext.workflows.sweep import version1

Describe = Callable[[Flag, Any, Any], object]


def folder_of(command: str, settings: Any, parent: Path, runs: Path) -> tuple[Path, Path | None]:
    """A folder of format version 1 may be stale despite its name. Then comes the folder that would replace it."""

    def named(describe: Describe) -> Path:
        digest = files.digest([command, _decisive(settings, runs, describe)])
        renamed = next(parent.glob(f"*-{digest[:8]}"), None)  # made when an input had another name
        return renamed or parent / f"{_readable_name(command, settings)}-{digest[:8]}"

    folder = named(_described)
    if folder.exists() or getattr(settings, "overwrite", False) or not parent.exists():
        return folder, None
    older = named(version1.described)
    return (older, folder) if older.exists() else (folder, None)


def _decisive(settings: Any, runs: Path, describe: Describe) -> dict[str, object]:
    """Defaults are left out, so that it does not matter whether a recipe spells one out."""
    decisive: dict[str, object] = {}
    for flag in flags_of(type(settings)):
        value = flag.value_in(settings)
        if flag.reads is Input.MODEL and value and Path(value).parent == runs:
            own = Path(value).name  # the sweep's own, whose name says it all
            decisive[flag.name] = own if flag.name == "model" or describe is _described else [value, None]
        elif flag.name == "prompt_type" and value == prompts.DEFAULT and hasattr(settings, "model_name"):
            continue  # what a sweep trains with by default
        elif value != flag.default and flag.affects not in (NOTHING, SCORES):
            decisive[flag.name] = describe(flag, value, settings)
    return decisive


def _described(flag: Flag, value: Any, settings: Any) -> object:
    """An input on this machine goes by its content, and anything else by its value."""
    entries = entries_of(flag, settings)
    local = list(filter(local_matches, entries))
    if not local:
        return [value, [] if flag.name.endswith("_path") else None]
    return [_content(local, flag, settings), [entry for entry in entries if entry not in local]]


def _content(entries: list[str], flag: Flag, settings: Any) -> object:
    with suppress(XConstError):  # the command will say what is wrong, or it reads these in a way of its own
        if flag.reads is Input.MODEL:
            return fingerprint(ModelSource.find(entries[0], getattr(settings, "base_model", None)))
        if flag.reads is Input.CORPUS:
            group = group_unaligned if hasattr(settings, "teacher") else group_files
            sources = find_sources(entries, settings, group=group)
            return [content_of(sources), *_in_names(sources)]
    return [[path.name, file_digest(path)] for entry in entries for path in local_files(entry) if path.is_file()]


def _in_names(sources: list[Source]) -> list[object]:
    """Their directions, and their regions if those make languages of their own."""
    directions = [str((found := direction_in_name(each.path)) and found.without_regions()) for each in sources]
    regions = list(map(named_regions, sources))
    stated = {code for each, own in zip(sources, regions, strict=True) for code in own or each.languages}
    return [directions, regions] if any(map(has_region, BY_CONTENT.codes(stated).values())) else [directions]


def _readable_name(command: str, settings: Any) -> str:
    words = [command]
    if command == "finetune":
        words = [settings.architecture] if settings.architecture else [Path(settings.model_name).name]
        words += [] if settings.architecture else [settings.prompt_name[:12]]
        words.append(f"alpha{settings.xconst_alpha:g}")
    elif command == "evaluate":
        words = [Path(settings.testset).name]
    return re.sub(r"[^\w.]+", "-", "-".join(words))[:64].strip(".-")
