"""`xconst data multiway`."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.data import MultiwaySettings
from llama_recipes_ext.data.curation.bitexts import Bitext, scratch_database
from llama_recipes_ext.data.curation.multiway import CAPPED, JOINED, Join, JoinedRow
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import json_text
from llama_recipes_ext.languages.codes import Direction, language_name, parse_regional
from llama_recipes_ext.languages.regions import Naming
from llama_recipes_ext.reporting.formats import counts_table

logger = logging.getLogger(__name__)
PAIRS, REPORT = "pairs", "report.json"
_COLUMNS = (JOINED, CAPPED, "duplicates", "kept")
_GROUP_ROWS = 8192


def multiway(settings: MultiwaySettings) -> None:
    output = OutputFolder(settings.output_dir, Work.CORPUS)
    output.require_empty()
    corpus = Corpus(replace(settings, directions=()), naming=Naming(keep_lone=True))
    typed = map(Direction.parse, settings.directions)
    join = Join(parse_regional(settings.pivot), settings.max_pairs_per_sentence, typed)
    logger.info(f"Joining {len(corpus.sources)} corpora on their {language_name(join.pivot)} side")
    with output.locked():
        output.require_empty()
        with scratch_database() as database, output.writing(PAIRS) as folder:
            rows = join.rows(corpus, database)
            wanted = join.directions
            _check_result(join, wanted)
            folder.mkdir()
            counts = {
                "-".join(pair): _outcomes(join.counts[pair], _write_pair(folder, Direction(*pair), group, wanted))
                for pair, group in groupby(rows, lambda row: row[:2])
            }
        total = {name: sum(outcomes[name] for outcomes in counts.values()) for name in _COLUMNS}
        skipped = corpus.skipped + Counter({f"no {language_name(join.pivot)} side": join.rows_without_pivot})
        output.write({REPORT: json_text({"total": total, "languages": counts, "skipped": skipped})})
    print(counts_table("Rows", "languages", counts | {"all": total}))
    for reason, number in skipped.items():
        print(f"Skipped while reading: {number:,} ({reason})")


def _check_result(join: Join, wanted: frozenset[Direction]) -> None:
    if not join.counts:
        raise XConstError(
            f"Nothing joins: no {language_name(join.pivot)} sentence is translated into two other languages"
            f"{' of one direction in --directions' if wanted else ''}. --pivot names the language to join on."
        )
    for src, tgt in sorted(join.wanted - join.counts.keys()):
        logger.warning(f"The {src} and {tgt} data share no {language_name(join.pivot)} sentence.")


def _write_pair(folder: Path, languages: Direction, rows: Iterator[JoinedRow], wanted: frozenset[Direction]) -> int:
    """As Parquet, which reads the same under whatever --encoding the corpora beside it need."""
    forward, backward = (not wanted or way in wanted for way in (languages, languages.reversed()))
    records = (Bitext(languages, source, target, forward, backward, False).record() for *_, source, target in rows)
    tables = map(pa.Table.from_pylist, iter(lambda: list(islice(records, _GROUP_ROWS)), []))
    first, kept = next(tables), 0
    with pq.ParquetWriter(folder / f"{languages}.parquet", first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            kept += len(table)
    return kept


def _outcomes(counts: Counter[str], kept: int) -> dict[str, int]:
    duplicates = counts[JOINED] - counts[CAPPED] - kept
    return dict(zip(_COLUMNS, (counts[JOINED], counts[CAPPED], duplicates, kept), strict=True))
