"""Folders of translations: what they record about themselves, and finding them inside runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord, evaluations_of
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.data.reading.testset_names import short_name
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.workflows.score.translations import PIVOTED, found_translations


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """A plain folder of translations has only the first three."""

    folder: Path
    direct: dict[Direction, Path]
    pivoted: dict[Direction, Path]
    testset: str | None  # its short name
    metrics: set[str]
    record: EvaluationRecord

    @classmethod
    def read(cls, folder: Path) -> Self:
        record, scores = EvaluationRecord.read(folder), {}
        if (folder / "scores.json").is_file():
            with stored_json(folder / "scores.json", "Remove it, and repeat the evaluate command.") as stored:
                scores = stored
        return cls(
            folder=folder,
            direct=found_translations(folder),
            pivoted=found_translations(folder / PIVOTED),
            testset=scores.get("testset") or Path(record.scoring.get("testset", "")).name or None,
            metrics=set(scores.get("signatures", ())),
            record=record,
        )

    @property
    def limit(self) -> int | None:
        return self.record.limit

    @property
    def run(self) -> Path | None:
        """The run whose model made these translations, if it is still there."""
        parent = self.folder.resolve().parent
        places = [parent.parent] if parent.name == runs.EVALUATIONS and self.record.of_parent else []
        places += [Path(self.record.about["model"])] if "model" in self.record.about else []
        return next((place for place in places if (place / runs.METRICS).is_file()), None)


def find_evaluations(folders: Sequence[Path], testset: str) -> list[list[Evaluation]]:
    """For each test set, one evaluation of each system. Runs contribute those on the test sets that all have."""
    given = [Evaluation.read(folder) for folder in folders]
    inside = {each.folder: _inside(each.folder) for each in given if not each.direct}
    if not inside:
        return [given]
    offers = [{each.testset for each in found} for found in inside.values()]
    named = short_name(testset) if testset else next((each.testset for each in given if each.testset), None)
    names = set.intersection(*offers, *([{named}] if named else []))
    if not names:
        listed = (f"{run} has {', '.join(str(each.testset) for each in found)}" for run, found in inside.items())
        raise XConstError(f"The systems were not all evaluated on {named or 'one test set'}: {'; '.join(listed)}.")
    return [
        [_only(inside[each.folder], name) if each.folder in inside else each for each in given]
        for name in sorted(names, key=str)
    ]


def _inside(run: Path) -> list[Evaluation]:
    if not run.is_dir():
        raise XConstError(f"There is no folder {run}.")
    found = list(map(Evaluation.read, evaluations_of(run)))
    if not found:
        raise XConstError(
            f"{run} has neither translations named like test.de-en.en nor evaluations. "
            f"If it is a run, start with: xconst evaluate --model {run} --testset flores"
        )
    return found


def _only(evaluations: Sequence[Evaluation], testset: str | None) -> Evaluation:
    found = [each for each in evaluations if each.testset == testset]
    if len(found) > 1:
        raise XConstError(f"{found[0].folder} and {found[1].folder} are both on {testset}. Name one, not their run.")
    return found[0]
