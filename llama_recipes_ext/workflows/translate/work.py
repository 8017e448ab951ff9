"""Taking documents and streams of lines through the pipeline, a window at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from llama_recipes_ext.config.translation import TranslateSettings
from llama_recipes_ext.documents.document import Document, Order, Original
from llama_recipes_ext.documents.formats.registry import check_is_plain, read_document
from llama_recipes_ext.documents.layout import without_breaks
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.languages.codes import Direction, language_tag
from llama_recipes_ext.translator.aids import Aids
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pipeline import Draft, drafts_of, translate_drafts, written
from llama_recipes_ext.translator.requests import Answer, Request, Translation
from llama_recipes_ext.workflows.translate.output import is_stream, open_output
from llama_recipes_ext.workflows.translate.report import Report
from llama_recipes_ext.workflows.translate.tasks import Task

WINDOW = 4096  # segments held at once; within them, sentences of like length are decoded together


class Target(NamedTuple):
    direction: Direction
    aids: Aids


def read_task(task: Task, settings: TranslateSettings) -> Document:
    output = task.output
    has_earlier = output and output.is_file() and not is_stream(output) and output.stat().st_size
    earlier = Original.read(output) if has_earlier else None
    order = Order(language_tag(settings.src), language_tag(task.tgt), earlier)
    return read_document(Original.read(task.input, settings.encoding), task.format, order)


@dataclass(frozen=True)
class Work:
    answer: Answer
    splitter: Splitter
    pivot: str | None
    targets: dict[str, Target]
    report: Report

    def translate_documents(self, documents: dict[Task, Document]) -> None:
        """Small files share batches. None is written before all are translated, so a resumed job reports on all."""
        drafts = (draft for task, document in documents.items() for draft in self._drafts(task, document))
        windows = iter(lambda: list(islice(drafts, WINDOW)), [])
        translations = iter([each for window in windows for each in self._translated(window)])
        for task, document in documents.items():
            with open_output(task.output) as output:
                output.write(written(document, list(islice(translations, len(document.segments)))))

    def translate_lines(self, task: Task, encoding: str) -> None:
        def flush() -> None:
            output.write("".join(f"{each.text}\n" for each in self._translated(window)).encode())
            output.flush()
            window.clear()

        direction, aids = self.targets[task.tgt]
        window: list[Draft] = []
        with open_output(task.output) as output:
            # A person or a program that waits for each answer must get it.
            for number, line in enumerate(read_lines(task.input, encoding, on_pause=flush), 1):
                if number == 1 and task.is_guessed:
                    check_is_plain(line, task.name)
                request = Request(
                    without_breaks(line) if line.strip() else "", direction, f"{task.name}, line {number}"
                )
                window.append(Draft(request, self.splitter, aids))
                if len(window) == WINDOW:
                    flush()
            flush()

    def _drafts(self, task: Task, document: Document) -> Iterator[Draft]:
        direction, aids = self.targets[task.tgt]
        return drafts_of(document, task.name, direction, self.splitter, aids)

    def _translated(self, drafts: Sequence[Draft]) -> list[Translation]:
        translations = translate_drafts(self.answer, drafts, self.pivot)
        self.report.add([draft.whole for draft in drafts], translations)
        return translations
