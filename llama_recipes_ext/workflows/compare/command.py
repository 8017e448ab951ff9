"""`xconst compare`."""

import logging
from collections.abc import Sequence

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.analysis import CompareSettings, default_labels
from llama_recipes_ext.reporting.comparison_tables import comparison_page
from llama_recipes_ext.reporting.curves import read_metrics
from llama_recipes_ext.reporting.formats import as_terminal
from llama_recipes_ext.reporting.html import as_html
from llama_recipes_ext.scoring.comparison.examples import select_examples
from llama_recipes_ext.scoring.comparison.paired import Comparison, paired_rows
from llama_recipes_ext.scoring.scorer import Scorer
from llama_recipes_ext.workflows.compare.shared_segments import SharedSegments, Systems, as_evaluated
from llama_recipes_ext.workflows.compare.systems import find_evaluations

logger = logging.getLogger(__name__)
REPORT, RESULT = "report.html", "comparison.json"


def compare(settings: CompareSettings) -> None:
    print(as_terminal(comparison_page(write_comparison(settings))))
    logger.info(f"The report is {settings.output_dir / REPORT}")


def write_comparison(settings: CompareSettings) -> Comparison:
    output = OutputFolder(settings.output_dir, Work.COMPARISON)
    output.check(RESULT, REPORT)
    labels = list(settings.labels or default_labels(settings.systems))
    parts = [dict(zip(labels, part, strict=True)) for part in find_evaluations(settings.systems, settings.testset)]
    shared = SharedSegments()
    for systems in parts:
        shared.add(systems, settings)
    logs = {label: read_metrics(run / runs.METRICS) for label, each in parts[0].items() if (run := each.run)}
    comparison = _test(shared, parts, settings)
    about = {label: {"folder": each.folder} | each.record.about for label, each in parts[0].items()}
    page = as_html(comparison, about, logs, select_examples(shared.direct, settings.examples))
    with output.locked():
        output.write({RESULT: files.json_text(comparison.to_json()), REPORT: page})
    return comparison


def _test(shared: SharedSegments, parts: Sequence[Systems], settings: CompareSettings) -> Comparison:
    scored = {metric for systems in parts for each in systems.values() for metric in each.metrics}
    groups = shared.groups
    outputs = [output for group in groups.values() for each in group.values() for output in each.values()]
    with Scorer(as_evaluated(settings, parts[0]), scored) as scorer:
        scorer.measure(outputs, by_segment=True)
        signatures, notes = scorer.signatures(outputs), scorer.notes(outputs)
    rows, averages = paired_rows(groups, settings.resamples)
    return Comparison(
        testset=" and ".join(shared.testsets),
        systems=list(parts[0]),
        rows=rows,
        averages=averages,
        resamples=settings.resamples,
        signatures=signatures,
        notes=list(dict.fromkeys([*shared.notes, *notes])),
    )
