"""The one way from a text to its translation, for the command, `Translator` and the server.

A text is cut into lines and sentences. Those that the memory lacks are decoded. Put together again, the text is checked
as a whole, and stays as it was if its codes are wrong.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.documents import layout
from llama_recipes_ext.documents.codes import CODE, unwrapped
from llama_recipes_ext.documents.document import Document, Segment
from llama_recipes_ext.documents.marking import Marked
from llama_recipes_ext.documents.sentences import joined
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.languages.codes import Direction, has_letters
from llama_recipes_ext.translator.aids import Aids
from llama_recipes_ext.translator.backends.registry import abilities_of
from llama_recipes_ext.translator.enforcing import enforcing
from llama_recipes_ext.translator.guard.faults import Fault
from llama_recipes_ext.translator.guard.retries import Guard
from llama_recipes_ext.translator.paragraphs import Splitter
from llama_recipes_ext.translator.pivot import through_pivot
from llama_recipes_ext.translator.requests import Answer, Request, Translation, translate_all


@dataclass(frozen=True)
class _Sentence:
    piece: str  # of its line, with the space after it
    before: str  # tags that only surround it, which the model is spared
    request: Request
    after: str
    known: Translation | None  # unless it must be decoded


@dataclass
class Draft:
    """A text that is ready to be decoded."""

    whole: Request
    splitter: Splitter
    aids: Aids = field(default_factory=Aids)
    segment: Segment | None = None  # of a document, which must lose no sentence

    def __post_init__(self) -> None:
        self.whole.check_size()
        self._skeleton = Skeleton(self.whole.text)
        # Most texts are one line and one sentence, and are asked about as each.
        self._recall, self._terms_in = cache(self.aids.recall), cache(self.aids.terms_in)
        self._remembered = self._recall(self.whole.text)
        self._marked = Marked.of_text(self.whole.text)
        lines = [] if self._remembered else layout.lines(self._marked.text)
        self._lines = {line: self._sentences(line.text) for line in lines}
        self.requests = [each.request for own in self._lines.values() for each in own if not each.known]

    def finished(self, decoded: Sequence[Translation]) -> Translation:
        """`decoded` answers `requests`."""
        source = self.whole.text
        translation = self._from_memory(self._remembered) if self._remembered else self._assembled(iter(decoded))
        if refusal := self._refusal(translation.text, decoded):
            return Translation(source, refusal, untranslated=True)
        missing = [term.targets[0] for term in self._terms_in(source) if not term.is_used_in(translation.text)]
        fault = translation.fault if translation.fault not in ("terms", "markup") else None
        return replace(translation, fault=fault or ("terms" if missing else None), missing_terms=tuple(missing))

    def _refusal(self, text: str, decoded: Sequence[Translation]) -> Fault | None:
        if any(each.fault == "refused" for each in decoded):
            return "refused"
        if not self._skeleton.accepts(text):
            return "markup"
        if self.segment is None:
            return None
        if not all(each.text for each in decoded):
            return "empty"
        return "unfit" if self.segment.can_hold and not self.segment.can_hold(text) else None

    def _sentences(self, line: str) -> list[_Sentence]:
        language = self.whole.direction.src
        pieces = [line] if self._recalled(line) else self.splitter.pieces(line, language)
        return list(map(self._sentence, pieces))

    def _sentence(self, piece: str) -> _Sentence:
        before, text, after = "", piece.strip(), ""
        if not (known := self._recalled(text)):
            before, text, after = unwrapped(text)
            is_only_codes = bool(self._skeleton.codes) and not has_letters(CODE.sub("", text))
            known = Translation(text) if is_only_codes else self._recalled(text)
        request = replace(self.whole, text=text, terms=self._terms_in(text), barred=self._skeleton.barred)
        request = request if known else replace(request, examples=self.aids.examples_for(text))
        return _Sentence(piece, before, request, after, known)

    def _recalled(self, text: str) -> Translation | None:
        found = self._recall(text)
        return None if found is None else Translation(found, remembered=True)

    def _from_memory(self, found: str) -> Translation:
        source = self.whole.text
        indent, trail = source[: len(source) - len(source.lstrip())], source[len(source.rstrip()) :]
        return Translation(indent + found + trail, remembered=True)

    def _assembled(self, decoded: Iterator[Translation]) -> Translation:
        every, replaced = [], []
        for line, sentences in self._lines.items():
            own = [each.known or next(decoded) for each in sentences]
            texts = [each.before + found.text + each.after for each, found in zip(sentences, own, strict=True)]
            replaced.append((line, joined([each.piece for each in sentences], texts, self.whole.direction.tgt)))
            every += own
        text = self._marked.restored(layout.reassemble(self._marked.text, replaced))
        is_remembered = not self.requests and any(each.remembered for each in every)
        return replace(Translation(text).with_flaws_of(every), remembered=is_remembered)


def checking(source: ModelSource, guard: Guard | None) -> Callable[[Answer], Answer]:
    """What goes around a backend's answers. Codes and terms are enforced with or without the guard."""
    constrains = abilities_of(source).steers

    def checked(answer: Answer) -> Answer:
        enforced = enforcing(answer, constrains)
        return guard.around(enforced) if guard else enforced

    return checked


def translate_drafts(answer: Answer, drafts: Sequence[Draft], pivot: str | None = None) -> list[Translation]:
    """One translation a draft, with the first fault among its sentences."""
    requests = [request for draft in drafts for request in draft.requests]
    decoded = iter(through_pivot(partial(translate_all, answer), requests, pivot))
    return [draft.finished(list(islice(decoded, len(draft.requests)))) for draft in drafts]


def drafts_of(document: Document, name: str, direction: Direction, splitter: Splitter, aids: Aids) -> Iterator[Draft]:
    for segment in document.segments:
        yield Draft(Request(segment.text, direction, f"{name}, {segment.place}"), splitter, aids, segment)


def written(document: Document, translations: Sequence[Translation]) -> bytes:
    return document.write([None if each.untranslated else each.text for each in translations])
