"""`xconst translate`: lines, a document or a folder, into one language or several."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.translation import TranslateSettings
from llama_recipes_ext.languages.codes import Direction, parse_regional
from llama_recipes_ext.translator.aids import Aids, glossary_of, memory_of
from llama_recipes_ext.translator.guard.retries import guard_of
from llama_recipes_ext.translator.journal import journaled, reuse_keys
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import checking
from llama_recipes_ext.translator.pool import Pool
from llama_recipes_ext.translator.requests import Answer, warn_of_untrained
from llama_recipes_ext.workflows.translate.output import is_stream
from llama_recipes_ext.workflows.translate.report import Report
from llama_recipes_ext.workflows.translate.review import Review
from llama_recipes_ext.workflows.translate.tasks import tasks_of
from llama_recipes_ext.workflows.translate.work import Target, Work, read_task


def translate(settings: TranslateSettings) -> None:
    tasks = tasks_of(settings)
    source = ModelSource.of(settings)
    # Everything is read before the model loads, so that a fault in the last file costs no time.
    documents = {task: read_task(task, settings) for task in tasks if not task.is_streamed}
    targets = {tgt: _target(source, settings, tgt) for tgt in settings.targets}
    pivot = settings.pivot and source.language(settings.pivot)
    warn_of_untrained([pivot, *(target.direction.tgt for target in targets.values())], source.trained_directions)
    checked = checking(source, guard_of(source, settings))
    splitter = Splitter.of(source, settings.split_sentences)
    report = Report(Review(settings.review, settings) if settings.review else None)
    pool = Pool(source, settings, settings, [settings.device])
    with closing(pool), _resumable(pool.answer, source, settings, tasks[0].output) as answer:
        work = Work(checked(answer), splitter, pivot, targets, report)
        work.translate_documents(documents)
        for task in (task for task in tasks if task.is_streamed):
            work.translate_lines(task, settings.encoding)
        report.finish()


def _target(source: ModelSource, settings: TranslateSettings, tgt: str) -> Target:
    asked = Direction(parse_regional(settings.src), parse_regional(tgt))
    glossary = glossary_of(settings.glossary, asked, settings.encoding)
    return Target(source.direction(asked), Aids(glossary, memory_of(settings.memory, asked, settings.encoding)))


@contextmanager
def _resumable(
    answer: Answer, source: ModelSource, settings: TranslateSettings, first: Path | None
) -> Iterator[Answer]:
    """Until all output files are whole, their translations are kept beside the first."""
    if first is None or is_stream(first):
        yield answer
        return
    output = first.resolve()
    journal = output.with_name(f".{output.name}.journal")
    with journaled(answer, journal, reuse_keys(source, settings, settings)) as remembering:
        yield remembering
    journal.unlink()
