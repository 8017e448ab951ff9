"""What a recipe file says. Every value stays text until the command that takes it reads it as a flag."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.scoring.metrics.registry import FIGURES

Flags = dict[str, list[str]]
Grid = dict[str, dict[str, Flags]]  # axis, label, what that label sets
_MOST_BYTES = 2**18


@dataclass(frozen=True)
class TableSpec:
    title: str
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    groups: dict[str, str] = field(default_factory=dict)
    metrics: list[str] = field(default_factory=list)
    layout: str = "table"


@dataclass(frozen=True)
class PictureSpec:
    title: str
    only: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Recipe:
    path: Path
    title: str
    notes: list[str]
    settings: Flags
    grid: Grid
    tables: list[TableSpec]
    pictures: list[PictureSpec]
    published: Path | None


def read_recipe(path: Path) -> Recipe:
    top: dict[str, _Node] = {}
    settings: Flags = {}
    grid: Grid = {}
    for layer in _layers(path):
        top |= layer
        settings |= layer["settings"].flags() if "settings" in layer else {}
        for axis, node in layer["grid"].mapping().items() if "grid" in layer else ():
            for label, flags in _axis(axis, node).items():
                grid.setdefault(axis, {}).setdefault(label, {}).update(flags)
    title = top["title"].text() if "title" in top else path.stem
    tables, pictures = (top[name].items() if name in top else [] for name in ("tables", "pictures"))
    return Recipe(
        path=path,
        title=title,
        notes=top["notes"].texts() if "notes" in top else [],
        settings=settings,
        grid=grid,
        tables=[_spec(TableSpec, node, grid) for node in tables] or [TableSpec("Averages", rows=list(grid))],
        pictures=[_spec(PictureSpec, node, grid) for node in pictures],
        published=top["published"].file() if "published" in top else None,
    )


def _layers(path: Path, heirs: tuple[Path, ...] = ()) -> list[dict[str, "_Node"]]:
    """The files that a recipe extends, then itself."""
    top = _Node.of(path).mapping(("title", "notes", "extends", "settings", "grid", "tables", "pictures", "published"))
    if "extends" not in top:
        return [top]
    if path.resolve() in heirs:
        raise top["extends"].error("the recipe extends itself.")
    return [*_layers(top["extends"].file(), (*heirs, path.resolve())), top]


def label_words(grid: Mapping[str, Mapping[str, Any]]) -> list[str]:
    return [word for axis in grid for label in grid[axis] for word in (label, f"{axis}={label}")]


def _axis(name: str, node: "_Node") -> dict[str, Flags]:
    """A flag and its values, or labels and what each sets."""
    if isinstance(node.node, yaml.MappingNode):
        options = {label: option.flags() for label, option in node.mapping().items()}
    else:
        options = {value: {name: [value]} for value in node.texts()}
    if not options:
        raise node.error(f"the axis {name} is empty.")
    return options


def _spec[T](kind: type[T], node: "_Node", grid: Grid) -> T:
    given = node.mapping([spec.name for spec in fields(kind)])  # type: ignore[arg-type]
    if "title" not in given:
        raise node.error("it needs a title.")
    choices = {"rows": grid, "columns": grid, "only": label_words(grid), "metrics": FIGURES}
    values: dict[str, Any] = {name: given[name].texts(choices[name]) for name in choices if name in given}
    if "groups" in given:
        values["groups"] = {name: " ".join(group.texts()) for name, group in given["groups"].mapping().items()}
    if "layout" in given:
        values["layout"] = given["layout"].text(("table", "curve", "matrices"))
    return kind(title=given["title"].text(), **values)  # type: ignore[call-arg]


@dataclass(frozen=True)
class _Node:
    """YAML's own tree. It knows its lines, and does not turn Norwegian, `no`, into False."""

    node: yaml.Node
    path: Path

    @classmethod
    def of(cls, path: Path) -> "_Node":
        if not path.is_file():
            near = did_you_mean(path.name, (other.name for other in path.parent.glob("*.yaml")))
            raise XConstError(f"There is no recipe {path}.{near}")
        if path.stat().st_size > _MOST_BYTES:
            raise XConstError(f"{path} is larger than a recipe's limit of {_MOST_BYTES:,} bytes.")
        try:
            node = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        except (yaml.YAMLError, RecursionError) as error:
            cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
            hint = " Put a value that starts with * in quotes." if "alias" in cause else ""
            raise XConstError(f"{path} is not valid YAML: {cause}{hint}") from None
        if node is None:
            raise XConstError(f"{path} is empty.")
        return cls(node, path)

    def error(self, cause: str) -> XConstError:
        return XConstError(f"{self.path}, line {self.node.start_mark.line + 1}: {cause}")

    def text(self, choices: Collection[str] | None = None) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("expected a single value.")
        text = self.node.value
        if choices is not None and text not in choices:
            raise self.error(f"{text!r} is none of {', '.join(choices)}.{did_you_mean(text, choices)}")
        return str(text)

    def file(self) -> Path:
        return self.path.parent / self.text()

    def items(self) -> list["_Node"]:
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        return [_Node(node, self.path) for node in nodes]

    def texts(self, choices: Collection[str] | None = None) -> list[str]:
        return [item.text(choices) for item in self.items()]

    def mapping(self, keys: Collection[str] | None = None) -> dict[str, "_Node"]:
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error("expected lines of `name: value`, or {} for none.")
        entries: dict[str, _Node] = {}
        for key, value in ((_Node(key, self.path), _Node(value, self.path)) for key, value in self.node.value):
            if entries.setdefault(key.text(keys), value) is not value:
                raise key.error(f"{key.text()} is given twice.")
        return entries

    def flags(self) -> Flags:
        return {name: node.texts() for name, node in self.mapping().items()}
