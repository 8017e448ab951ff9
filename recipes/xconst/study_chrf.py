"""Where two systems' difference in chrF comes from: zero-shot sentences, grouped by what became of them.

python recipes/xconst/study_chrf.py outputs/sweeps/results/study/results.json gpt-mt
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from sacrebleu import corpus_chrf
from tabulate import tabulate

from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.reading.testsets import hypothesis_path, load_testset
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.translator.guard.faults import fault


def main(results: Path, prompt_type: str) -> None:
    cells = [cell for cell in json.loads(results.read_bytes())["cells"] if prompt_type in cell["labels"].values()]
    testset = load_testset(cells[0]["flags"]["evaluate.testset"][0], cells[0]["scores"][0]["groups"]["zero_shot"])
    identifier, groups = LanguageIdentifier(datasets.fetch("lid")), defaultdict(list)
    for direction, segments in testset.segments.items():
        outputs = [read_lines(hypothesis_path(Path(cell["evaluations"][0]), direction)) for cell in cells]
        for source, reference, first, second in zip(segments.sources, segments.references, *outputs, strict=True):
            languages = identifier.identify([first, second])
            names = ["all"]
            if languages[0] == direction.src:
                names.append("the first answered in the source language")
            elif languages[0] != direction.tgt:
                names.append("the first answered in a third language")
            elif languages[1] == direction.tgt:
                loops = any(fault(source, text, direction.tgt, None) == "loop" for text in (first, second))
                names.append(f"both on target, {'with a' if loops else 'no'} loop")
            for name in names:
                groups[name].append((reference, first, second, source))
    rows = []
    for name, members in sorted(groups.items()):
        references, *systems = map(list, zip(*members, strict=True))
        rows.append([name, len(members), *(corpus_chrf(texts, [references]).score for texts in systems)])
    header = ["sentences", "count", *(cell["labels"]["method"] for cell in cells), "the source itself"]
    print(tabulate(rows, header, floatfmt=".1f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
