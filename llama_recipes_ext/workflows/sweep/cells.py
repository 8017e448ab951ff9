"""A cell of a recipe's grid: the flags of each command that it runs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

from llama_recipes_ext.config.commands import COMMANDS
from llama_recipes_ext.config.fields import flags_of
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, parse_regional, same_language
from llama_recipes_ext.languages.regions import BY_CONTENT, meant
from llama_recipes_ext.workflows.sweep.recipe import Flags

LATER_STAGES = ("specialize", "distill", "export")
_SECTIONS = ("finetune", *LATER_STAGES, "evaluate", "dev", "choose", "visualize", "cell")
_OWN = ("languages", "one_model_per", "choose_by")
_SHARED = ("lid_model", "trust_remote_code")
_TRAINING, _EVALUATION = (
    {flag.name for flag in flags_of(COMMANDS[name].settings)} for name in ("finetune", "evaluate")
)
Labels = dict[str, str]  # by axis


class Key(NamedTuple):
    """A flag, and the section of a cell that it is for."""

    section: str
    flag: str

    def __str__(self) -> str:
        return f"{self.section}.{self.flag}"


Values = dict[Key, list[str]]
MODEL, TESTED = Key("evaluate", "model"), Key("evaluate", "directions")
ONE_MODEL_PER, STEPS = Key("cell", "one_model_per"), Key("finetune", "max_train_step")


@dataclass(frozen=True)
class Cell:
    labels: Labels
    values: Values

    @property
    def name(self) -> str:
        return ", ".join(f"{axis}={label}" for axis, label in self.labels.items()) or "the only cell"

    def section(self, name: str) -> Flags:
        return {key.flag: words for key, words in self.values.items() if key.section == name}

    def changed(self, changes: Values) -> "Cell":
        """With each `*` among its directions spelled out."""
        values = self.values | changes
        stated = list(map(parse_regional, _split(values.get(Key("cell", "languages"), []))))
        languages = list(dict.fromkeys(BY_CONTENT.codes(stated).values()))
        for key, words in values.items():
            if key.flag.rpartition(".")[2] == "directions" and "*" in "".join(words):
                values[key] = list(dict.fromkeys(_matching(_split(words), languages)))
        return Cell(self.labels, values)

    def parts(self) -> list["Cell"]:
        """Itself, or under `one_model_per` a cell for each direction or target language. They share the steps."""
        if not (unit := self.values.get(ONE_MODEL_PER)):
            return [self]
        if unit not in (["direction"], ["target"]) or TESTED not in self.values:
            raise XConstError("one_model_per takes direction or target, and needs evaluate.directions.")
        tests: dict[str, list[str]] = {}  # by what their model trains on
        for direction in map(Direction.parse, _split(self.values[TESTED])):
            trained = f"*-{direction.tgt}" if unit == ["target"] else str(direction)
            tests.setdefault(trained, []).append(str(direction))
        steps = self.values.get(STEPS, [""])[0]
        budget = {STEPS: [str(-(-int(steps) // len(tests)))]} if steps.isdecimal() else {}
        return [self.changed(budget | {Key("finetune", "directions"): [own], TESTED: tests[own]}) for own in tests]


def keyed(flags: Mapping[str, list[str]]) -> Values:
    return {key: words for written, words in flags.items() for key in _keys(written.replace("-", "_"))}


def matches(direction: Direction, pattern: str, among: Collection[str]) -> bool:
    """Whether it is `de-fr`, `*-fr` or `de-*`. `**` is any language but English. `among` are all the languages."""
    sides = zip((direction.src, direction.tgt), pattern.partition("-")[::2], strict=True)
    return all(
        language != "en" if wanted == "**" else wanted == "*" or language in meant(parse_regional(wanted), among)
        for language, wanted in sides
    )


def _keys(name: str) -> list[Key]:
    """A bare name is `finetune`'s flag, or `evaluate`'s if only that has it."""
    section, _, flag = name.partition(".")
    if section in _SECTIONS:
        return [Key(section, flag)]
    if name in _SHARED:
        return [Key("finetune", name), Key("evaluate", name)]
    if name in _OWN:
        return [Key("cell", name)]
    return [Key("evaluate" if name in _EVALUATION - _TRAINING else "finetune", name)]


def _matching(patterns: Sequence[str], languages: Sequence[str]) -> Iterator[str]:
    if not languages:
        raise XConstError(f"The directions {' '.join(patterns)} need `languages`, which * stands for.")
    every = [Direction(*pair) for pair in permutations(languages, 2) if not same_language(*pair)]
    for pattern in patterns:
        yield from (str(each) for each in every if matches(each, pattern, languages)) if "*" in pattern else [pattern]


def _split(words: Iterable[str]) -> list[str]:
    return " ".join(words).replace(",", " ").split()
