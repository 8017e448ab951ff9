"""Whether a command resumes the work in its folder, replaces it, or must leave it alone."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.errors import XConstError

DIFFERENT_WORK = "holds different work"
Plan = Mapping[str, Any]  # whatever decides the result, under a flag's name or a phrase such as "the data"


def read(path: Path, remedy: str) -> Plan:
    """Empty if there is none yet."""
    if not path.exists():
        return {}
    with stored_json(path, remedy) as stored:
        return dict(stored["plan"])


def write(path: Path, plan: Plan) -> None:
    files.write_json(path, {"plan": plan})


def differences(stored: Plan, wanted: Plan, in_version_1: Plan = MappingProxyType({})) -> list[str]:
    """`in_version_1` holds those of the wanted values that format version 1 wrote in another way."""
    stored, wanted, older = (json.loads(json.dumps(dict(plan))) for plan in (stored, wanted, in_version_1))
    return [
        f"{name} was {stored.get(name)!r} and is now {value!r}" if name.startswith("--") else f"{name} has changed"
        for name, value in wanted.items()
        if name not in stored or stored[name] not in (value, older.get(name, value))
    ]


def resumes(folder: Path, changes: Sequence[str], *, has_work: bool, finished: bool, overwrite: bool) -> bool:
    """False if the folder's work is to be replaced, and an error if it may not be."""
    if changes and has_work and not overwrite:
        raise XConstError(
            f"{folder} {DIFFERENT_WORK}: {'; '.join(changes)}. Give another --output_dir, or --overwrite to delete it."
        )
    # Unfinished work resumes even under --overwrite, since a requeued job repeats its whole command.
    return not changes and not (finished and overwrite)
