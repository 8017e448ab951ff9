"""Declaring a setting: its default, its help line, what it affects and its range."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum, auto
from functools import cache, reduce
from typing import Any, ClassVar, cast, get_type_hints

from llama_recipes_ext.config.values import converted
from llama_recipes_ext.errors import XConstError

REQUIRED: Any = object()


class Effect(Enum):
    """What another value of a flag changes. Resuming, reusing and naming results all go by this."""

    WEIGHTS = auto()
    DATA = auto()  # the pairs that are read, and through them the weights; compared by those pairs
    OUTPUT = auto()  # translations or other results, but no weights
    SCORES = auto()  # only which figures are reported
    NOTHING = auto()  # only where or how fast the work is done


class Input(Enum):
    """What a flag names. Such a flag is compared by content, is never published, and its files are never replaced."""

    MODEL = auto()
    CORPUS = auto()
    FILE = auto()


WEIGHTS, DATA, OUTPUT, SCORES, NOTHING = Effect
MODEL, CORPUS, FILE = Input


def flag[T](
    default: T,
    help: str,
    affects: Effect,
    reads: Input | None = None,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    positional: bool = False,
) -> T:
    """A dataclass field that is also a flag. `REQUIRED` as the default means that it must be given.

    Work that was stored before a flag existed counts as made with its default.
    A positional one is written without its name, and takes every such word if it is a tuple.
    """
    metadata = {"help": help, "affects": affects, "reads": reads}
    metadata |= {"at_least": at_least, "at_most": at_most, "positional": positional}
    return cast(T, field(metadata=metadata) if default is REQUIRED else field(default=default, metadata=metadata))


@dataclass(frozen=True)
class Flag:
    name: str  # with dots, if it is in a nested group
    hint: Any
    default: Any
    help: str
    affects: Effect
    reads: Input | None
    at_least: float | None
    at_most: float | None
    positional: bool

    def value_in(self, settings: "Settings") -> Any:
        return reduce(getattr, self.name.split("."), settings)

    def stored_in(self, stored: dict[str, Any]) -> Any:
        """Its value in settings that were stored as JSON, perhaps before it existed."""
        *groups, name = self.name.split(".")
        value = reduce(lambda outer, group: outer.get(group, {}), groups, stored).get(name, self.default)
        return tuple(value) if isinstance(value, list) else value

    def checked(self, value: Any) -> Any:
        value = converted(self.name, value, self.hint, split=not self.positional)
        if value is not None and self.at_least is not None and value < self.at_least:
            raise XConstError(f"--{self.name} must be at least {self.at_least}, not {value}.")
        if value is not None and self.at_most is not None and value > self.at_most:
            raise XConstError(f"--{self.name} must be at most {self.at_most}, not {value}.")
        return value


def _walk(kind: Any, prefix: str = "") -> Iterator[Flag]:
    hints = get_type_hints(kind)
    for setting in fields(kind):
        if is_dataclass(hints[setting.name]):
            yield from _walk(hints[setting.name], f"{prefix}{setting.name}.")
        elif setting.metadata:
            yield Flag(prefix + setting.name, hints[setting.name], setting.default, **setting.metadata)


# Every flag of a settings class, those of its nested groups included.
flags_of: Callable[[Any], tuple[Flag, ...]] = cache(lambda kind: tuple(_walk(kind)))


@dataclass(frozen=True)
class Fixed:
    """A flag with no field behind it: the values that describe what we do anyway, and why others are refused."""

    accepted: tuple[str, ...]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Converts and checks its values on construction, so that Python callers get what the command line does."""

    fixed_flags: ClassVar[dict[str, Fixed]] = {}
    flag_groups: ClassVar[tuple[str, ...]] = ()  # prefixes that a flag may carry or leave out, as in `train_config.lr`
    passes_on: ClassVar[bool] = False  # unknown flags go to a field named other_flags, instead of being refused

    def __post_init__(self) -> None:
        for each in flags_of(type(self)):
            if "." not in each.name:  # a nested group has checked its own
                object.__setattr__(self, each.name, each.checked(each.value_in(self)))
