"""`xconst data clean`."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.data import FILTERS, CleanSettings
from llama_recipes_ext.data.curation import cleaning
from llama_recipes_ext.data.curation.bitexts import BitextStore, stored_bitexts
from llama_recipes_ext.data.curation.cleaning import KEPT, SURPLUS, Filter
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import json_text
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.languages.regions import Naming
from llama_recipes_ext.modeling.similarity import Similarity, require_sentence_transformers
from llama_recipes_ext.reporting.formats import counts_table

logger = logging.getLogger(__name__)
# The reader passes over report.json and *.log, so no folder or glob brings the rejects back into training.
CLEAN, REJECTS, REPORT = "clean.jsonl", "rejects.log", "report.json"
_to_json = json.JSONEncoder(ensure_ascii=False).encode

Counts = dict[str, Counter[str]]  # language pair: outcome: rows


def clean(settings: CleanSettings) -> None:
    if "similarity" in settings.filters:
        require_sentence_transformers()
    output = OutputFolder(settings.output_dir, Work.CORPUS)
    output.require_empty()
    corpus = Corpus(settings, naming=Naming(keep_lone=True))
    if next(corpus.pairs(), None) is None:  # also finds a mistyped path before any model is fetched
        raise XConstError(f"There are no sentence pairs to clean. Rows skipped: {dict(corpus.skipped) or 'none'}.")
    with output.locked():
        output.require_empty()
        filters = _filters(settings)
        logger.info("Reading the corpus")
        with stored_bitexts(corpus, settings.seed) as store:
            counts = _write_verdicts(store, filters, settings, output)
        report = _report(counts, corpus.skipped, settings)
        output.write({REPORT: json_text(report)})
    for languages, outcomes in counts.items():
        _warn_of_surprises(languages, outcomes, settings.pairs_per_language)
    print(counts_table("Rows", "languages", report["languages"] | {"all": report["total"]}))
    for reason, skipped in corpus.skipped.items():
        print(f"Skipped while reading: {skipped:,} ({reason})")


def _filters(settings: CleanSettings) -> dict[str, Filter]:
    filters: dict[str, Filter] = {
        "duplicates": cleaning.duplicates,
        "length": cleaning.on_both_sides(partial(cleaning.too_long, settings.max_characters)),
        "script": cleaning.on_both_sides(cleaning.wrong_script),
    }
    if "language" in settings.filters:
        check = LanguageIdentifier(settings.lid_model or datasets.fetch("lid"))
        filters["language"] = cleaning.on_both_sides(partial(check.rivals_to, settings.max_language_odds))
    if "similarity" in settings.filters:
        filters["similarity"] = partial(Similarity(settings.similarity_model).below, settings.min_similarity)
    return {name: filters[name] for name in FILTERS if name in settings.filters}


def _write_verdicts(
    store: BitextStore, filters: Mapping[str, Filter], settings: CleanSettings, output: OutputFolder
) -> Counts:
    sizes, wanted = store.sizes(), settings.pairs_per_language
    counts: Counts = {}
    with (
        output.writing(CLEAN) as clean_path,
        output.writing(REJECTS) as rejects_path,
        clean_path.open("w", encoding="utf-8") as kept,
        rejects_path.open("w", encoding="utf-8") as rejects,
        tqdm(total=sum(sizes.values()), unit=" rows", leave=False, disable=None) as progress,
    ):
        for languages in sizes:
            outcomes = counts[str(languages)] = Counter()
            for row, outcome, detail in cleaning.judge(
                store.rows(languages, shuffled=wanted is not None), filters, wanted
            ):
                outcomes[outcome] += 1
                if outcome == KEPT:
                    kept.write(_to_json(row.record()) + "\n")
                else:
                    rejects.write(_to_json({"reason": outcome, "detail": detail, **row.record()}) + "\n")
                progress.update()
    return counts


def _report(counts: Counts, skipped: Counter[str], settings: CleanSettings) -> dict[str, Any]:
    columns: list[str] = [name for name in FILTERS if name in settings.filters]
    columns += [SURPLUS, KEPT] if settings.pairs_per_language else [KEPT]

    def row(outcomes: Counter[str]) -> dict[str, int]:
        return {"rows": outcomes.total()} | {name: outcomes[name] for name in columns}

    return {
        "total": row(sum(counts.values(), Counter())),
        "languages": {languages: row(outcomes) for languages, outcomes in counts.items()},
        "skipped": dict(skipped),
        "settings": {
            name: str(value) if isinstance(value, Path) else value for name, value in asdict(settings).items()
        },
    }


def _warn_of_surprises(languages: str, outcomes: Counter[str], wanted: int | None) -> None:
    judged = outcomes.total() - outcomes[SURPLUS] - outcomes["duplicates"]
    for name in ("script", "language", "similarity"):
        if 2 * outcomes[name] > judged:
            logger.warning(
                f"{languages}: the {name} filter removed {outcomes[name]:,} of {judged:,} rows. "
                f"Look in {REJECTS}: the data may be labelled with the wrong language or script, or be out of step."
            )
    if wanted and outcomes[KEPT] < wanted:
        logger.warning(f"{languages}: only {outcomes[KEPT]:,} rows are left, and {wanted:,} were asked for.")
