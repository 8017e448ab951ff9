"""Where an evaluation goes. It never takes the place of results that it does not make again."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from llama_recipes_ext.artifacts import plans, runs
from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.scoring import EvaluateSettings
from llama_recipes_ext.data.reading.testsets import TestSet, hypothesis_path, load_testset
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.reporting.tables import REPORT_FILES
from llama_recipes_ext.scoring.provenance import changed_directions, locate
from llama_recipes_ext.workflows.inputs import input_files
from llama_recipes_ext.workflows.score.translations import GUARDED, PIVOTED

JOURNAL = "journal.sqlite"
PLACES = ("", PIVOTED, GUARDED)
Translations = dict[str, dict[Direction, list[str]]]  # by place


@dataclass(frozen=True)
class EvaluationFolder:
    translations: OutputFolder
    scores: OutputFolder
    testset: TestSet  # with the directions that the same system has already translated here

    @property
    def path(self) -> Path:
        return self.translations.path

    def guarded_directions(self, record: EvaluationRecord) -> list[Direction]:
        """Those that the same system has already translated here with the guard."""
        own = set(self.translations.names()) if EvaluationRecord.read(self.path).identity == record.identity else set()
        return [direction for direction in self.testset.segments if _name(GUARDED, direction) in own]

    def save(self, record: EvaluationRecord, translations: Translations) -> None:
        """What this evaluation does not write again is removed first, so the folder never mixes two."""
        texts = {
            _name(place, direction): "".join(f"{line}\n" for line in lines)
            for place, directions in translations.items()
            for direction, lines in directions.items()
        }
        texts[runs.EVALUATION_RECORD] = record.text()
        if not all(self._holds(name, text) for name, text in texts.items()):
            self.scores.clear()
        self.translations.remove(*(name for name in self.translations.names() if name not in (*texts, JOURNAL)))
        self.translations.write(texts)

    def _holds(self, name: str, text: str) -> bool:
        return (self.path / name).is_file() and (self.path / name).read_bytes() == text.encode()


def choose_folder(
    settings: EvaluateSettings, source: ModelSource, testset: TestSet, record: EvaluationRecord
) -> EvaluationFolder:
    """--output_dir, or else the first of TESTSET, TESTSET-2, ... that has nothing in the way."""
    inputs = input_files(settings)
    if settings.output_dir:
        return _opened(settings.output_dir, settings, testset, record, inputs)
    first = _default_folder(source, testset)
    folders = chain([first], (first.with_name(f"{first.name}-{number}") for number in count(2)))
    while True:
        folder = next(folders)
        earlier = EvaluationRecord.read(folder)
        if _is_of_another_model(earlier, record) and not (earlier.of_parent and is_inside(source, folder)):
            continue
        try:
            return _opened(folder, settings, testset, record, inputs)
        except XConstError:
            if not folder.exists():
                raise


def is_inside(source: ModelSource, folder: Path) -> bool:
    return folder.resolve().parent == source.folder.resolve() / runs.EVALUATIONS


def _default_folder(source: ModelSource, testset: TestSet) -> Path:
    if source.run and not source.revision and not source.endpoint:
        return source.folder / runs.EVALUATIONS / testset.name
    return Path("outputs", runs.EVALUATIONS, Path(source.plain_name).name, testset.name)


def _is_of_another_model(earlier: EvaluationRecord, record: EvaluationRecord) -> bool:
    """A model that was trained anew in its place is not another, and its old results are stale."""
    if not earlier.references or earlier.model == record.model:
        return False
    places = {(locate(each.about.get("model", "")), each.about.get("endpoint")) for each in (earlier, record)}
    return len(places) > 1


def _opened(
    folder: Path, settings: EvaluateSettings, testset: TestSet, record: EvaluationRecord, inputs: frozenset[Path]
) -> EvaluationFolder:
    earlier = EvaluationRecord.read(folder)
    changes = [] if _is_same_testset(earlier, settings) else [f"the test set was {earlier.scoring.get('testset')}"]
    whole = None if changes else _with_earlier_directions(earlier, settings, testset, record)
    changes += [] if changes or whole else [_what_would_be_lost(earlier, testset)]
    plans.resumes(folder, changes, has_work=True, finished=False, overwrite=settings.overwrite)
    whole = whole or testset
    opened = EvaluationFolder(OutputFolder(folder, Work.EVALUATION, inputs), OutputFolder(folder, Work.SCORES), whole)
    names = [_name(place, direction) for place in PLACES for direction in whole.segments]
    opened.translations.check(runs.EVALUATION_RECORD, JOURNAL, *names)
    opened.scores.check(*REPORT_FILES)
    return opened


def _is_same_testset(earlier: EvaluationRecord, settings: EvaluateSettings) -> bool:
    """It may have been edited in its place, or moved unchanged."""
    if not earlier.references or earlier.scoring.get("testset") == locate(settings.testset):
        return True
    try:
        then = load_testset(settings.testset, list(earlier.references), earlier.limit, settings)
    except XConstError:
        return False
    return not changed_directions(earlier, then)


def _with_earlier_directions(
    earlier: EvaluationRecord, settings: EvaluateSettings, testset: TestSet, record: EvaluationRecord
) -> TestSet | None:
    """None if the folder holds translations that this evaluation would neither keep nor make again."""
    others = _other_directions(earlier, settings, testset)
    is_shorter = settings.limit and earlier.references and settings.limit < (earlier.limit or float("inf"))
    if not others and not is_shorter:
        return testset
    if earlier.identity != record.identity:
        return None
    try:
        kept = load_testset(settings.testset, others, settings.limit, settings)
    except XConstError:
        return None
    return replace(testset, segments=kept.segments | testset.segments)


def _other_directions(earlier: EvaluationRecord, settings: EvaluateSettings, testset: TestSet) -> list[Direction]:
    """A direction whose regions were joined is made again as one direction a region."""
    others = [direction for direction in earlier.references if direction not in testset.segments]
    if others and earlier.joins_regions:
        with suppress(XConstError):
            others = list(load_testset(settings.testset, list(map(str, others)), 1, settings).segments)
    return [direction for direction in others if direction not in testset.segments]


def _what_would_be_lost(earlier: EvaluationRecord, testset: TestSet) -> str:
    if others := sorted(earlier.references.keys() - testset.segments.keys()):
        return f"it also has {', '.join(map(str, others[:5]))}, by another model or with other settings"
    return "it has more segments than --limit"


def _name(place: str, direction: Direction) -> str:
    return hypothesis_path(Path(place), direction).as_posix()
