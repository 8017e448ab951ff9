"""What an evaluation records about its test set, so that it can be found again and known to be the same."""

from pathlib import Path
from typing import Any

from llama_recipes_ext.artifacts.evaluation_record import EvaluationRecord
from llama_recipes_ext.config.scoring import ScoringSettings
from llama_recipes_ext.data.reading.testsets import Segments, TestSet, load_testset
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import digest
from llama_recipes_ext.languages.codes import Direction


def provenance(settings: ScoringSettings) -> dict[str, Any]:
    return {
        "testset": locate(settings.testset),
        "limit": settings.limit,
        "lid_model": settings.lid_model and locate(settings.lid_model),
        "data_languages": settings.data_languages,
        "data_columns": settings.data_columns,
        "encoding": settings.encoding,
        "join_regions": settings.join_regions,
        **({"terms": locate(settings.terms)} if settings.terms else {}),
    }


def changed_directions(record: EvaluationRecord, testset: TestSet) -> list[Direction]:
    """Those in which the test set, read as far as then, no longer has the segments that were translated."""
    recorded = [direction for direction in testset.segments if direction in record.references]
    return [way for way in recorded if record.references[way] != fingerprint(testset.segments[way])]


def check_same_testset(folder: Path, record: EvaluationRecord, testset: TestSet, settings: ScoringSettings) -> None:
    if record.references and record.limit != settings.limit:
        testset = load_testset(settings.testset, list(testset.segments), record.limit, settings)
    for direction in changed_directions(record, testset):
        raise XConstError(
            f"{folder} was evaluated on {record.scoring.get('testset')}, and {testset.name} does not hold those "
            f"{direction} sentences. Repeat xconst evaluate on the test set as it is now."
        )


def fingerprint(segments: Segments) -> str:
    return digest([segments.sources, *segments.all_references])


def locate(name: str | Path) -> str:
    """A path as any working directory would find it. A name, such as `flores`, stays as it is."""
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else str(name)
