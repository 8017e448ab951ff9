"""`xconst data multiway`: join corpora on their shared language, and have a model fill the gaps."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched, chain, groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.multiway import MultiwaySettings
from llama_recipes_ext.data.curation.bitexts import Bitext, scratch_database
from llama_recipes_ext.data.curation.gaps import find_gaps
from llama_recipes_ext.data.curation.multiway import CAPPED, JOINED, Join, JoinedRow
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, language_name, parse_regional
from llama_recipes_ext.languages.regions import Naming
from llama_recipes_ext.reporting.formats import counts_table
from llama_recipes_ext.workflows.made_pairs import outcomes_table
from llama_recipes_ext.workflows.multiway.filling import Filling, fill
from llama_recipes_ext.workflows.multiway.held_back import held_back_hashes

logger = logging.getLogger(__name__)
PAIRS, REPORT = "pairs", "report.json"
_REJECTS, _JOURNAL = "rejects.log", ".filling.journal"
_COLUMNS = (JOINED, CAPPED, "duplicates", "kept")
_GROUP_ROWS = 8192
Counts = dict[str, dict[str, int]]  # by language pair, then by outcome


def multiway(settings: MultiwaySettings) -> None:
    output = OutputFolder(settings.output_dir, Work.CORPUS)
    output.require_empty()
    model = ModelSource.of(settings) if settings.model else None
    corpus = Corpus(replace(settings, directions=()), naming=Naming(keep_lone=True))
    typed = map(Direction.parse, settings.directions)
    barred = held_back_hashes(settings, corpus)
    join = Join(parse_regional(settings.pivot), settings.max_pairs_per_sentence, typed, barred)
    logger.info(f"Joining {len(corpus.sources)} corpora on their {language_name(join.pivot)} side")
    with output.locked(), scratch_database() as database:
        output.require_empty()
        rows = join.rows(corpus, database)
        filling = Filling()
        if model:
            gaps = find_gaps(join, corpus, database, settings.pairs_per_direction)
            filling = fill(gaps, model, settings, output.path / _JOURNAL)
        _check_result(join, filling)
        with output.writing(PAIRS) as folder:
            counts = _write_pairs(folder, join, rows, filling)
        report = _report(join, corpus, counts)
        if model:
            report["synthetic"] = {"model": model.plain_name, "directions": filling.counts}
        rejects = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in filling.rejects)
        output.write(({_REJECTS: rejects} if rejects else {}) | {REPORT: files.json_text(report)})
        files.remove(output.path / _JOURNAL)
    _show(report, filling)


def _check_result(join: Join, filling: Filling) -> None:
    pivot = language_name(join.pivot)
    if not join.counts and not filling.kept:
        raise XConstError(_why_nothing(join, filling))
    filled = {tuple(sorted((direction.src, direction.tgt))) for direction in filling.kept}
    for src, tgt in sorted(join.wanted - join.counts.keys() - filled):
        logger.warning(f"The {src} and {tgt} data share no {pivot} sentence.")
    if lost := sorted(filling.counts.keys() - set(map(str, filling.kept))):
        logger.warning(f"The guard dropped every translation for {', '.join(lost)}. See {_REJECTS}.")


def _why_nothing(join: Join, filling: Filling) -> str:
    if filling.rejects:
        reasons = Counter(record["reason"] for record in filling.rejects).most_common()
        listed = ", ".join(f"{count:,} {reason}" for reason, count in reasons)
        return f"The guard dropped every translation ({listed}). Train the model longer, or take a larger one."
    among = " of one direction in --directions" if join.directions else ""
    cause = f"Nothing joins: no {language_name(join.pivot)} sentence is translated into two other languages{among}."
    if join.rows_barred:
        return f"{cause} {join.rows_barred:,} rows were left out as test data, by their sentences or their file's name."
    return f"{cause} --pivot names the language to join on, and --model fills gaps between two other languages."


def _write_pairs(folder: Path, join: Join, rows: Iterator[JoinedRow], filling: Filling) -> Counts:
    folder.mkdir()
    for direction, synthetic in filling.kept.items():
        _write_parquet(folder / f"{direction}.synthetic.parquet", iter(synthetic))
    counts, wanted = {}, join.directions
    for pair, group in groupby(rows, lambda row: row[:2]):
        languages = Direction(*pair)
        forward, backward = (not wanted or way in wanted for way in (languages, languages.reversed()))
        records = (Bitext(languages, source, target, forward, backward, False).record() for *_, source, target in group)
        counts[str(languages)] = _outcomes(join.counts[pair], _write_parquet(folder / f"{languages}.parquet", records))
    return counts


def _write_parquet(path: Path, records: Iterator[dict[str, Any]]) -> int:
    """Parquet reads the same under whatever --encoding the corpora beside it need."""
    tables = (pa.Table.from_pylist(list(group)) for group in batched(records, _GROUP_ROWS))
    first, kept = next(tables), 0
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            kept += len(table)
    return kept


def _outcomes(counts: Counter[str], kept: int) -> dict[str, int]:
    duplicates = counts[JOINED] - counts[CAPPED] - kept
    return dict(zip(_COLUMNS, (counts[JOINED], counts[CAPPED], duplicates, kept), strict=True))


def _report(join: Join, corpus: Corpus, counts: Counts) -> dict[str, Any]:
    total = {name: sum(outcomes[name] for outcomes in counts.values()) for name in _COLUMNS}
    left_out = {
        f"no {language_name(join.pivot)} side": join.rows_without_pivot,
        "test or validation data": join.rows_barred,
    }
    return {"total": total, "languages": counts, "skipped": corpus.skipped + Counter(left_out)}


def _show(report: dict[str, Any], filling: Filling) -> None:
    if report["languages"]:
        print(counts_table("Rows", "languages", report["languages"] | {"all": report["total"]}))
    if filling.counts:
        print(outcomes_table("Synthetic pairs", filling.counts))
    for reason, number in report["skipped"].items():
        print(f"Skipped while reading: {number:,} ({reason})")
