"""A cell as ordinary xconst commands. Each writes to a folder named after what decides its result."""

import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.command_line import flag_named, parse_flags
from llama_recipes_ext.config.commands import COMMANDS
from llama_recipes_ext.config.fields import Effect, Input, flags_of
from llama_recipes_ext.config.fitting import fitted_defaults, left_to_us
from llama_recipes_ext.data.fetching.datasets import PAPER_DATASETS
from llama_recipes_ext.data.reading.discovery import local_matches
from llama_recipes_ext.data.reading.testset_names import known_name
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.workflows.inputs import entries_of
from llama_recipes_ext.workflows.sweep.cells import LATER_STAGES, MODEL, Cell, Key
from llama_recipes_ext.workflows.sweep.naming import folder_of
from llama_recipes_ext.workflows.sweep.recipe import Flags


@dataclass(frozen=True)
class Step:
    name: str
    words: tuple[str, ...]
    folder: Path
    successor: Path | None = None  # if the folder may be stale: the command is run in any case, and finds out

    def __str__(self) -> str:
        return shlex.join(["xconst", self.name, *self.words])

    @property
    def settings(self) -> Any:
        return _parsed(self.name, self.words)

    @property
    def absent_inputs(self) -> list[str]:
        """Its data that is neither on this machine nor fetched by name. A hub dataset counts too."""
        flags = [flag for flag in flags_of(type(self.settings)) if flag.reads is not Input.MODEL]
        entries = [entry for flag in flags for entry in entries_of(flag, self.settings)]
        return [each for each in entries if not (each in PAPER_DATASETS or local_matches(each) or known_name(each))]

    @property
    def has_made_a_model(self) -> bool:
        try:
            return self.folder.is_dir() and bool(ModelSource.find(self.folder))
        except XConstError:
            return False

    @property
    def was_not_fitted(self) -> bool:
        """Whether its finished run kept the paper's defaults, where the same flags would now be fitted."""
        run = ModelSource.find(self.folder).run if self.name == "finetune" else None
        if run is None or "fitted" in run.data or self.settings.multiway:
            return False
        pairs = run.data["pairs"] + run.data["validation_pairs"]
        return bool(left_to_us(self.settings, fitted_defaults(self.settings, pairs, width=1)))


def effect_of(key: Key) -> Effect:
    command = {"dev": "evaluate", "choose": "finetune"}.get(key.section, key.section)
    declared = flag_named(COMMANDS[command].settings, key.flag) if command in COMMANDS else None
    return declared.affects if declared else Effect.OUTPUT


def model_commands(cell: Cell, root: Path) -> list[Step]:
    """The commands that make the cell's model, in order. A cell that names an existing `model` trains none."""
    given = cell.values.get(MODEL)
    made = [] if given else [_command("finetune", cell.section("finetune"), root, root / "runs")]
    for stage in filter(cell.section, LATER_STAGES):
        model = [str(made[-1].folder)] if made else given or []
        made.append(_command(stage, cell.section(stage) | {"model": model}, root, root / "runs"))
    return made


def model_of(cell: Cell, root: Path) -> str:
    made = model_commands(cell, root)
    return str(made[-1].folder) if made else cell.values[MODEL][0]


def evaluation(cell: Cell, root: Path, on_dev: bool = False) -> Step:
    model = model_of(cell, root)
    flags = cell.section("evaluate") | (cell.section("dev") if on_dev else {}) | {"model": [model]}
    return _command("evaluate", flags, root, (Path(model) if model_commands(cell, root) else root) / runs.EVALUATIONS)


def picture(cells: list[Cell], root: Path, folder: Path) -> Step:
    """One panel a cell, titled with the labels in which the cells differ."""
    varying = [axis for axis in cells[0].labels if len({cell.labels[axis] for cell in cells}) > 1]
    labels = [" ".join(cell.labels[axis] for axis in varying).replace(",", " ") for cell in cells if varying]
    evaluated = cells[0].section("evaluate")
    flags: Flags = {name: evaluated[name] for name in ("limit", "dtype", "trust_remote_code") if name in evaluated}
    flags |= cells[0].section("visualize") | {"labels": labels, "output_dir": [str(folder)]}
    words = (*(model_of(cell, root) for cell in cells), *_words(flags))
    _parsed("visualize", words)
    return Step("visualize", words, folder)


def _command(name: str, flags: Flags, root: Path, parent: Path) -> Step:
    if "output_dir" in flags:
        raise XConstError(f"A sweep chooses the output_dir of {name} itself.")
    if name in ("finetune", "distill") and not flags.get("prompt_type"):
        flags = flags | {"prompt_type": [prompts.DEFAULT]}  # a folder's name says which prompt, without the model
    settings = _parsed(name, (*_words(flags), "--output_dir", str(parent)))
    folder, successor = folder_of(name, settings, parent, root / "runs")
    return Step(name, _words(flags | {"output_dir": [str(folder)]}), folder, successor)


@cache
def _parsed(name: str, words: tuple[str, ...]) -> Any:
    return parse_flags(COMMANDS[name].settings, words, f"xconst {name}")


def _words(flags: Flags) -> tuple[str, ...]:
    return tuple(word for name, values in flags.items() if values for word in (f"--{name}", *values))
