"""What enforcing codes and terms does to quality and time, against the same segments decoded freely.

python -m benchmarks.localisation --model RUN --data test.en-de.jsonl
Each line of the data is `{"translation": {"en": ..., "de": ...}}`, with any `"terms": {source: target}`.
"""

import argparse
import json
import logging
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import sacrebleu

from llama_recipes_ext import Translator, files
from llama_recipes_ext.config.translation import DecodingSettings
from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.documents.sentences import joined
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.aids import Aids, glossary_of
from llama_recipes_ext.translator.requests import Request, Translation, translate_all


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--direction", type=Direction.parse, default=Direction("en", "de"))
    parser.add_argument("--limit", type=int, default=500, help="a seeded sample of so many rows")
    parser.add_argument("--only_with_codes", action="store_true")
    parser.add_argument("--dtype")
    parser.add_argument("--output", type=Path, help="for both sets of translations")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    direction, rows = options.direction, list(map(json.loads, read_lines(options.data)))
    rows = [row for row in rows if CODE.search(row["translation"][direction.src]) or not options.only_with_codes]
    rows = random.Random(0).sample(rows, min(options.limit, len(rows)))
    sources, references = ([row["translation"][code] for row in rows] for code in (direction.src, direction.tgt))
    glossaries = [row.get("terms") for row in rows]
    translator = Translator.load(options.model, dtype=options.dtype)
    contenders: dict[str, Callable[[], list[Translation]]] = {
        "enforced": partial(
            translator.translations, sources, direction.src, direction.tgt, glossary=glossaries, guard=False
        ),
        "free": partial(_freely, translator, sources, direction),
    }
    terms = [Aids(glossary_of(own, direction)).terms_in(text) for own, text in zip(glossaries, sources, strict=True)]
    print(f"{len(rows)} segments, {sum(map(len, terms))} terms")
    for name, translate in contenders.items():
        start = time.process_time()
        found = translate()
        seconds, texts = time.process_time() - start, [each.text for each in found]
        pairs = list(zip(terms, texts, strict=True))
        figures = {
            "chrF": round(sacrebleu.corpus_chrf(texts, [references]).score, 1),
            "broken": sum(not Skeleton(source).accepts(text) for source, text in zip(sources, texts, strict=True)),
            "untranslated": sum(each.untranslated for each in found),
            "terms used": sum(term.is_used_in(text) for own, text in pairs for term in own),
            "letter for letter": sum(term.targets[0].lower() in text.lower() for own, text in pairs for term in own),
            "worst fifth found": round(_worst_fifth_found(found, references), 2),
            "CPU seconds": round(seconds),
        }
        print(name, figures, flush=True)
        if options.output:
            table = [
                [*row, each.text, each.score, each.fault] for *row, each in zip(sources, references, found, strict=True)
            ]
            files.write_json(options.output / f"{name}.json", table)


def _freely(translator: Translator, sources: list[str], direction: Direction) -> list[Translation]:
    """The same sentences in the plain search."""
    answer = partial(translator.backend.answer, settings=DecodingSettings())
    pieces = [translator.splitter.pieces(source, direction.src) for source in sources]
    decoded = iter(translate_all(answer, [Request(piece, direction) for own in pieces for piece in own]))
    parts = [[next(decoded) for _ in own] for own in pieces]
    texts = [
        joined(own, [each.text for each in found], direction.tgt) for own, found in zip(pieces, parts, strict=True)
    ]
    return [Translation(text).with_flaws_of(found) for text, found in zip(texts, parts, strict=True)]


def _worst_fifth_found(found: list[Translation], references: list[str]) -> float:
    """The share of the worst fifth by chrF that lies in the least confident fifth."""
    scores = [sacrebleu.sentence_chrf(each.text, [own]).score for each, own in zip(found, references, strict=True)]
    confidences = [1 if each.confidence is None else each.confidence for each in found]
    worst, least_sure = (set(np.argsort(values)[: max(len(found) // 5, 1)]) for values in (scores, confidences))
    return len(worst & least_sure) / len(worst)


if __name__ == "__main__":
    main()
