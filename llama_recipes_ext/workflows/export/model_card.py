"""The README of an export, and the run record beside it. Both are for strangers, so neither holds a local path."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.evaluation_record import evaluations_of
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.config.fields import OUTPUT, WEIGHTS, flags_of
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.languages.codes import has_region, language_tag
from llama_recipes_ext.reporting.formats import Page, Table, as_markdown
from llama_recipes_ext.reporting.tables import ABSENT, HEADINGS

# Any other text in a record may be a path or an account's name.
_PUBLIC_FLAGS = [flag for flag in flags_of(FinetuneSettings) if flag.affects is WEIGHTS and not flag.reads]
_PUBLIC_TEXT = {"fingerprint", *(flag.name.rpartition(".")[2] for flag in _PUBLIC_FLAGS)}


def public_record(run: runs.RunRecord) -> runs.RunRecord:
    public = replace(run, base_model=_public_name(run.base_model), base_from_run=None)
    return replace(public, settings=_without_text(run.settings), data=_without_text(run.data))


def model_card(title: str, source: ModelSource, library: str, facts: list[str], usage: str) -> str:
    """`facts` are lines of plain text, and `usage` is Markdown."""
    run, directions = source.run, sorted(source.trained_directions or ())
    # Empty for a model trained from scratch. A second stage's own base would say nothing to a stranger.
    base = (run.first_stage or run).base_model if run else (source.base or source).plain_name
    metadata = {
        "library_name": library,
        "pipeline_tag": "translation",
        "tags": ["translation", "xconst"],
        "language": sorted({code.partition("_")[0] for code in source.languages}),
        "language_bcp47": sorted(map(language_tag, filter(has_region, source.languages))),
        "base_model": None if Path(base).is_absolute() else base,
    }
    origin = [f"Base model: {_public_name(base)}" if base else "Trained from scratch."]
    origin += [f"Trained directions: {', '.join(map(str, directions))}"] if directions else []
    if run and run.settings.get("multiway"):
        origin.append("Pairs without English may have machine-translated sources.")
    reports = [folder / "scores.json" for folder in evaluations_of(source.folder)]
    tables = [_scores(path, source) for path in reports if path.exists()]
    page = Page(title, origin + facts, tables + ([_settings(run)] if run else []), [])
    header = yaml.safe_dump({name: value for name, value in metadata.items() if value}, allow_unicode=True)
    return f"---\n{header}---\n\n{as_markdown(page)}\n## Use\n\n{usage}"


def _public_name(model: str) -> str:
    """A hub model's name, or a local one's last part."""
    return Path(model).name if Path(model).is_absolute() else model


def _without_text(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_text(inner, key) for key, inner in value.items()}
    if name in _PUBLIC_TEXT or not isinstance(value, str | list):
        return value
    return [] if isinstance(value, list) else None


def _settings(run: runs.RunRecord) -> Table:
    values = {flag: flag.stored_in(run.settings) for flag in _PUBLIC_FLAGS}
    shown = {flag.name: value for flag, value in values.items() if value != flag.default}
    shown = {"training pairs": run.data.get("pairs"), "xconst_alpha": run.settings.get("xconst_alpha")} | shown
    rows = [[name, ",".join(value) if isinstance(value, tuple) else str(value)] for name, value in shown.items()]
    return Table("Training; other settings had their defaults", ["Setting", "Value"], rows, labels=2)


def _scores(path: Path, source: ModelSource) -> Table:
    with stored_json(path, "Remove it, or repeat the evaluate command.") as stored:
        figures, about = [figure for figure in HEADINGS if figure in stored["average"]], stored["about"]
        rows = [
            [
                name,
                *(f"{scores[figure]:.2f}" if figure in scores else ABSENT for figure in figures),
                *(str(stored[count].get(name, ABSENT)) for count in ("segments", "overlap")),
            ]
            for name, scores in (stored["directions"] | {"average": stored["average"]}).items()
        ]
    decoding = flags_of(DecodingSettings) + flags_of(LoadSettings)
    shown = [flag.name for flag in decoding if flag.affects is OUTPUT and not flag.reads]
    used = "".join(f", {name} {about[name]}" for name in shown if about.get(name) not in (None, source.prompt_type))
    header = ["Direction", *(HEADINGS[figure] for figure in figures), "Segments", "In training data"]
    return Table(f"Scores before export: {path.parent.name}{used}", header, rows)
