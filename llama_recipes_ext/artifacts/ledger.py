"""The hidden list, in each output folder, of the files that XConST wrote there."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path, PurePosixPath

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.artifacts.version1.file_names import recognised

LEDGER = ".xconst-files.json"
_FORMAT_VERSION = 1
# By path from the folder. A result that people may edit has its digest. A path that ends in / is a run inside.
Entries = dict[str, str | None]


class Work(StrEnum):
    """What a file is part of. Several kinds may share a folder, and none touches another's files."""

    RUN = auto()
    ROUTED = auto()
    DISTILLATION = auto()
    STAGES = auto()
    EXPORT = auto()
    EVALUATION = auto()
    SCORES = auto()
    COMPARISON = auto()
    PICTURES = auto()
    SWEEP = auto()
    CORPUS = auto()
    DOWNLOAD = auto()


@dataclass
class Ledger:
    folder: Path
    entries: dict[str, Entries]  # by kind of work

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        entries: dict[str, Entries] = {work: dict.fromkeys(names) for work, names in recognised(folder).items()}
        if (folder / LEDGER).exists():
            remedy = "Remove it. XConST then goes by the names of its files."
            with stored_json(folder / LEDGER, remedy, _FORMAT_VERSION) as stored:
                entries |= {work: _checked(dict(own)) for work, own in stored["files"].items()}
        return cls(folder, entries)

    def write(self) -> None:
        files.write_json(self.folder / LEDGER, {"format_version": _FORMAT_VERSION, "files": self.entries})

    def work_of(self, name: str) -> str | None:
        return next((work for work, own in self.entries.items() if name in own), None)


def _checked(entries: Entries) -> Entries:
    """A folder may come from a stranger, and must not make us delete anything outside it."""
    for path in map(PurePosixPath, entries):
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError(f"{path} is not inside the folder")
    return entries
