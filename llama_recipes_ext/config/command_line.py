"""Command-line words to settings, converted by field type and checked before any work starts.

fire reads the words, as it does in llama-recipes. But it runs a function before it refuses an unknown flag, guesses
each value's type (`false` stays text, `1e3` does not), takes one word a flag, and has no help for nested flags. So it
only collects them, as quoted text, and the lists, the types, the checks and the help are ours.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from typing import Any, Literal, get_args, get_origin, get_type_hints

import fire

from llama_recipes_ext.config.fields import Flag, Settings, flags_of
from llama_recipes_ext.config.values import BOOLEANS, items_in, without_none
from llama_recipes_ext.errors import XConstError, did_you_mean


def parse_flags[S: Settings](kind: type[S], words: Sequence[str], command: str = "xconst") -> S:
    """Read `--name value`, `--name=value`, a bare `--name` for true, and `--group.name` for nested settings."""
    if {"-h", "--help"} & set(words):
        print(_help(kind, command))
        raise SystemExit(0)
    quoted, others = _quoted(kind, words, command)
    loose, given = fire.Fire(lambda *loose, **given: (list(loose), given), quoted, serialize=lambda _: None)
    values: dict[str, Any] = {"other_flags": tuple(others)}
    for flag in flags_of(kind):
        if flag.positional and loose:
            values[flag.name], loose = (loose, []) if _takes_many(flag) else (loose[0], loose[1:])
        elif flag.name in given:
            values[flag.name] = flag.checked(given[flag.name])
    if loose:
        raise XConstError(f"{command} does not take {loose[0]}.")
    for name, fixed in kind.fixed_flags.items():
        if name in given and given[name].lower() not in fixed.accepted:
            raise XConstError(f"--{name} {given[name]} is not supported: {fixed.reason}.")
    return _build(kind, values)


def flag_named(kind: type[Settings], spelling: str) -> Flag | None:
    name = _spellings(kind).get(spelling.replace("-", "_"))
    return next((flag for flag in flags_of(kind) if flag.name == name), None)


def grouped(words: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each `--name` with the words up to the next one. Those before the first come under an empty name."""
    groups: list[tuple[str, list[str]]] = [("", [])]
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            groups.append((name, [value] if equals else []))
        else:
            groups[-1][1].append(word)
    return groups


def _quoted(kind: type[Settings], words: Sequence[str], command: str) -> tuple[list[str], list[str]]:
    """The words for fire, and those that the command passes on."""
    spellings = _spellings(kind)
    named: dict[str, Any] = {}
    loose, others = [], []
    for written, following in grouped(words):
        name, flag = spellings.get(written.replace("-", "_")), flag_named(kind, written)
        if not written:
            loose += following
        elif name is None and kind.passes_on:
            others += [f"--{written}", *following]
        elif name is None:
            near = did_you_mean(f"--{written}", (f"--{known}" for known in set(spellings.values())))
            raise XConstError(f"{command} does not take --{written}.{near}")
        elif (flag is None and not following) or (flag and _is_bare_switch(kind, flag, following)):
            named[name] = "true"
            loose += following
        elif not following:
            raise XConstError(f"--{name} needs a value. See {command} --help.")
        elif flag and _takes_many(flag):
            named.setdefault(name, []).extend(item for word in following for item in items_in(word))
        else:
            named[name] = following[0]
            loose += following[1:]
    return [*map(repr, loose), *(f"--{name}={value!r}" for name, value in named.items())], others


def _is_bare_switch(kind: type[Settings], flag: Flag, following: list[str]) -> bool:
    """In `--dry_run recipe.yaml`, the second word is not the value of the first."""
    if without_none(flag.hint) is not bool:
        return False
    takes_loose_words = any(each.positional for each in flags_of(kind))
    return not following or (takes_loose_words and following[0].lower() not in (*BOOLEANS, "none"))


def _takes_many(flag: Flag) -> bool:
    return get_origin(without_none(flag.hint)) is tuple


def _spellings(kind: type[Settings]) -> dict[str, str]:
    names = [*(flag.name for flag in flags_of(kind) if not flag.positional), *kind.fixed_flags]
    short = {name.rpartition(".")[2]: name for name in reversed(names)}
    in_groups = {f"{group}.{bare}": name for group in kind.flag_groups for bare, name in short.items()}
    return short | in_groups | {name: name for name in names}


def _help(kind: type[Settings], command: str) -> str:
    loose = [flag.name.upper() for flag in flags_of(kind) if flag.positional]
    about = textwrap.fill(" ".join((kind.__doc__ or "").split()), 100)
    lines = [" ".join(["usage:", command, *loose, "[--flag value ...]"]), "", about, ""]
    for flag in flags_of(kind):
        plain = without_none(flag.hint)
        value = "|".join(get_args(plain)) if get_origin(plain) is Literal else "[False]" if plain is bool else "X"
        default = ",".join(map(str, flag.default)) if isinstance(flag.default, tuple) else flag.default
        note = "" if default in (MISSING, None, "", False) else f" (default: {default})"
        lines.append(f"  {flag.name.upper()}" if flag.positional else f"  --{flag.name} {value}")
        lines.append(textwrap.indent(textwrap.fill(flag.help + note, 94), " " * 6))
    return "\n".join(lines)


def _build(kind: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    hints, arguments = get_type_hints(kind), {}
    for setting in fields(kind):
        name = prefix + setting.name
        if is_dataclass(hints[setting.name]):
            arguments[setting.name] = _build(hints[setting.name], values, f"{name}.")
        elif name in values:
            arguments[setting.name] = values[name]
        elif setting.default is MISSING:
            written = name.upper() if setting.metadata["positional"] else f"--{name}"
            raise XConstError(f"{written} is needed: {setting.metadata['help']}.")
    return kind(**arguments)
