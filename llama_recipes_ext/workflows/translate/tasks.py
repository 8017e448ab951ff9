"""From the flags to the files that are read and written."""

import logging
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.config.translation import TARGET_FIELD, TranslateSettings
from llama_recipes_ext.documents.formats.registry import format_by_ending, format_of
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.workflows.inputs import input_files
from llama_recipes_ext.workflows.translate.output import check_output

logger = logging.getLogger(__name__)


class Task(NamedTuple):
    input: Path | None
    output: Path | None
    format: str
    tgt: str  # as the user wrote it
    is_streamed: bool  # a single text file may be of any size, and a pipe may never end
    is_guessed: bool = False  # no flag has named the format

    @property
    def name(self) -> str:
        return str(self.input or "standard input")


def tasks_of(settings: TranslateSettings) -> list[Task]:
    given = settings.input
    if given and not given.exists():
        raise XConstError(f"There is no file {given}.")
    outputs = {tgt: _output_for(settings.output, tgt) for tgt in settings.targets}
    if given and given.is_dir():
        tasks = _in_folder(given, outputs, settings.format)
    else:
        format_name = settings.format or (format_of(given, settings.src) if given else "text")
        kind = (format_name == "text", settings.format is None)
        tasks = [Task(given, output, format_name, tgt, *kind) for tgt, output in outputs.items()]
    _check_outputs(tasks, settings)
    return tasks


def _output_for(pattern: Path | None, tgt: str) -> Path | None:
    return pattern and Path(str(pattern).replace(TARGET_FIELD, tgt))


def _in_folder(folder: Path, outputs: dict[str, Path | None], only: str | None) -> list[Task]:
    roots = {tgt: root for tgt, root in outputs.items() if root and not root.is_file()}
    if len(roots) < len(outputs):
        raise XConstError(f"{folder} is a folder, so --output must name a folder too.")
    if any(folder.resolve().is_relative_to(root.resolve()) for root in roots.values()):
        raise XConstError(f"--output holds {folder}, whose files it could replace. Give another folder.")
    names = _visible_files(folder, [root.resolve() for root in roots.values()])
    formats = {name: found for name in names if (found := format_by_ending(name)) and only in (None, found)}
    if not formats:
        raise XConstError(f"{folder} holds no {only or 'translatable'} file. Formats go by the files' endings.")
    if others := [name for name in names if name not in formats]:
        logger.warning(f"Left out, by their endings: {len(others):,} of {folder}'s files, such as {others[0]}.")
    return [
        Task(folder / name, root / _translated_name(name), format_name, tgt, False)
        for tgt, root in roots.items()
        for name, format_name in formats.items()
    ]


def _visible_files(folder: Path, outputs: list[Path]) -> list[Path]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    names = (path.relative_to(folder) for path in paths if not any(map(path.resolve().is_relative_to, outputs)))
    return sorted(name for name in names if not any(part.startswith(".") for part in name.parts))


def _translated_name(name: Path) -> Path:
    return name.with_suffix(".po") if name.suffix.lower() == ".pot" else name


def _check_outputs(tasks: list[Task], settings: TranslateSettings) -> None:
    inputs = input_files(settings) | {task.input for task in tasks if task.input}
    outputs = [("--output", task.output) for task in tasks if task.output]
    outputs += [("--review", settings.review)] if settings.review else []
    uses = Counter(path.resolve() for _, path in outputs)
    for flag, path in outputs:
        if uses[path.resolve()] > 1:
            raise XConstError(f"{path} would be written twice. Give {flag} another name, or rename an input.")
        check_output(flag, path, inputs, reads_standard_input=settings.input is None)
