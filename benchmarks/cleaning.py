"""Precision and recall of `xconst data clean` on real rows among which faults are planted.

    python benchmarks/cleaning.py --data_dir opus28 --lid_model lid.176.ftz [--tune]

The folder holds tab-separated files named eng_Latn-xxx_Scrp.txt. `--tune` tries thresholds on each file's even rows;
without it, the defaults are measured on the odd ones.
"""

import contextlib
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.data import CleanSettings
from llama_recipes_ext.config.fields import OUTPUT, REQUIRED, Settings, flag
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.languages.codes import language_script, parse_language
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.modeling.similarity import Similarity
from llama_recipes_ext.workflows.data.clean import REJECTS, clean

# Three rows in ten get a fault.
KINDS = ("misaligned", "other language", "untranslated", *["untouched"] * 7)


@dataclass(frozen=True, kw_only=True)
class BenchmarkSettings(Settings):
    """Precision and recall of xconst data clean on rows with planted faults."""

    data_dir: Path = flag(REQUIRED, "a folder of eng_Latn-xxx_Scrp.txt files", OUTPUT)
    lid_model: Path | None = flag(None, "a fastText model (default: lid.176)", OUTPUT)
    similarity_model: str = flag(CleanSettings.similarity_model, "a sentence-transformers model", OUTPUT)
    rows: int = flag(80, "rows per language", OUTPUT, at_least=len(KINDS))
    tune: bool = flag(False, "try thresholds, on other rows", OUTPUT)


class Planted(NamedTuple):
    language: str
    english: str
    text: str
    kind: str


def plant(settings: BenchmarkSettings) -> list[Planted]:
    chance, unused = random.Random(0), {}
    for path in sorted(settings.data_dir.glob("eng_Latn-*.txt")):
        rows = [[cell.strip() for cell in line.split("\t")] for line in read_lines(path)][not settings.tune :: 2]
        unused[parse_language(path.stem.partition("-")[2])] = iter(chance.sample(rows, len(rows)))
    planted = []
    for language, own in unused.items():
        # In the same script, or the script filter would make it too easy.
        others = [code for code in unused if code != language and language_script(code) == language_script(language)]
        for number in range(settings.rows):
            kind = KINDS[number % len(KINDS)]
            english, text = next(unused[chance.choice(others)] if kind == "other language" else own)
            if kind == "misaligned":
                text = next(own)[1]
            planted.append(Planted(language, english, english if kind == "untranslated" else text, kind))
    return planted


def measure(planted: list[Planted], settings: BenchmarkSettings) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        noisy, cleaned = Path(scratch, "noisy.jsonl"), Path(scratch, "cleaned")
        records = ({"translation": {"en": row.english, row.language: row.text}} for row in planted)
        noisy.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        models = {"lid_model": settings.lid_model, "similarity_model": settings.similarity_model}
        started = time.process_time()
        with contextlib.redirect_stdout(sys.stderr):
            clean(CleanSettings(data_path=(str(noisy),), output_dir=cleaned, **models))  # type: ignore[arg-type]
        print(f"{len(planted)} rows in {time.process_time() - started:.0f} CPU seconds")
        rejects = [json.loads(line) for line in read_lines(cleaned / REJECTS)]
    reasons = {frozenset(reject["translation"].items()): reject["reason"] for reject in rejects}
    outcomes = [reasons.get(frozenset({("en", row.english), (row.language, row.text)}), "kept") for row in planted]
    for kind in dict.fromkeys(KINDS):
        print(f"{kind}: {dict(Counter(o for row, o in zip(planted, outcomes, strict=True) if row.kind == kind))}")
    lost = (f"{row.language} {o}" for row, o in zip(planted, outcomes, strict=True) if row.kind == "untouched")
    print("untouched rows removed:", {key: n for key, n in Counter(lost).items() if not key.endswith("kept")})
    print(precision_and_recall(planted, [outcome != "kept" for outcome in outcomes]))


def tune(planted: list[Planted], settings: BenchmarkSettings) -> None:
    check = LanguageIdentifier(settings.lid_model or datasets.fetch("lid"))
    rows = [row for row in planted if row.kind != "misaligned"]
    for odds in (1, 5, 10, 20, 50, 100):
        removed = [
            any(check.rivals_to(odds, [row.english], "en") + check.rivals_to(odds, [row.text], row.language))
            for row in rows
        ]
        print(f"--max_language_odds {odds}: {precision_and_recall(rows, removed)}")
    rows = [row for row in planted if row.kind in ("misaligned", "untouched")]
    cosines = Similarity(settings.similarity_model).cosines([row.english for row in rows], [row.text for row in rows])
    for minimum in (0.3, 0.4, 0.5, 0.6, 0.7, 0.8):
        print(f"--min_similarity {minimum}: {precision_and_recall(rows, [cosine < minimum for cosine in cosines])}")


def precision_and_recall(rows: Sequence[Planted], removed: Sequence[bool]) -> str:
    faults = sum(row.kind != "untouched" for row in rows)
    caught = sum(row.kind != "untouched" and gone for row, gone in zip(rows, removed, strict=True))
    return f"precision {caught / max(sum(removed), 1):.1%}, recall {caught / faults:.1%} of {faults} faults"


if __name__ == "__main__":
    given = parse_flags(BenchmarkSettings, sys.argv[1:], "benchmarks/cleaning.py")
    (tune if given.tune else measure)(plant(given), given)
