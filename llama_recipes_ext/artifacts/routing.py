"""A routed folder: a general model, and specialists that take its place for some target languages."""

from collections.abc import Iterable
from pathlib import Path

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.languages.codes import parse_regional

FORMAT_VERSION = 1
ROUTES = "routing.json"
PROGRESS = "specialize.json"
GENERAL = "general"
SPECIALISTS = "specialists"
GENERAL_FROM_SPECIALIST = f"../../{GENERAL}"


def read(folder: Path) -> tuple[Path, dict[str, Path]]:
    """The folders of the general model, and of each target language's specialist."""
    with stored_json(folder / ROUTES, "Copy it again, or repeat the specialize command.", FORMAT_VERSION) as stored:
        targets = {parse_regional(code): _member(folder, name) for code, name in stored["targets"].items()}
        return _member(folder, stored["general"]), targets


def finish(folder: Path, languages: Iterable[str]) -> None:
    """Make a model of a folder that holds the general model and these languages' specialists."""
    from llama_recipes_ext.artifacts import sentence_hashes

    targets = {language: f"{SPECIALISTS}/{language}" for language in sorted(languages)}
    sentence_hashes.write(folder, (sentence_hashes.read(folder / member) for member in [GENERAL, *targets.values()]))
    files.write_json(folder / ROUTES, {"format_version": FORMAT_VERSION, "general": GENERAL, "targets": targets})


def _member(folder: Path, name: str) -> Path:
    member = folder / name
    if Path(name).is_absolute() or ".." in Path(name).parts or not member.is_dir() or (member / ROUTES).exists():
        raise ValueError(f"{name} is not a model in this folder")
    return member
