"""evaluation.json: what a folder of translations records about the model and the test set behind them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction


@dataclass(frozen=True, kw_only=True)
class EvaluationRecord:
    identity: str = ""  # of the system, the limit and the pivot
    model: str = ""  # its fingerprint
    of_parent: bool = True  # if this is in RUN/evaluations, whether RUN is the model
    trained: list[Direction] | None = None
    overlap: dict[Direction, int] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    scoring: dict[str, Any] = field(default_factory=dict)  # where the test set was, and how it was read
    references: dict[Direction, str] = field(default_factory=dict)  # a digest of each direction's segments

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A plain folder of translations gives an empty record."""
        path = folder / runs.EVALUATION_RECORD
        if not path.is_file():
            return cls()
        with stored_json(path, "Remove it, and repeat the evaluate command.") as stored:
            trained = stored.get("trained")
            return cls(
                identity=stored.get("identity", ""),
                model=stored.get("model", ""),
                of_parent=stored.get("of_parent", True),
                trained=None if trained is None else list(map(Direction.parse, trained)),
                overlap={Direction.parse(name): int(count) for name, count in (stored.get("overlap") or {}).items()},
                about=dict(stored.get("about") or {}),
                scoring=dict(stored.get("scoring", {})),
                references={Direction.parse(name): each for name, each in stored.get("references", {}).items()},
            )

    @property
    def limit(self) -> int | None:
        return self.about.get("limit")

    @property
    def joins_regions(self) -> bool:
        """An evaluation from before the flag read its test set as if it was given."""
        return bool(self.scoring and self.scoring.get("join_regions", True))

    def text(self) -> str:
        named = {
            "trained": None if self.trained is None else sorted(map(str, self.trained)),
            "overlap": {str(direction): count for direction, count in self.overlap.items()},
            "references": {str(direction): digest for direction, digest in self.references.items()},
        }
        return files.json_text(vars(self) | named)


def evaluations_of(model: Path) -> list[Path]:
    """The folders in a model's `evaluations` that hold its own translations."""
    folders = sorted(filter(Path.is_dir, model.glob(f"{runs.EVALUATIONS}/*")))
    return list(filter(_is_of_parent, folders))


def _is_of_parent(folder: Path) -> bool:
    try:
        return (folder / runs.EVALUATION_RECORD).is_file() and EvaluationRecord.read(folder).of_parent
    except XConstError:  # a damaged record must not keep its run from being replaced
        return True
