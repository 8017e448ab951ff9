"""SRT and WebVTT."""

from collections.abc import Sequence

from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.prose.splicing import Edits, File, Replacements, spelled
from llama_recipes_ext.documents.formats.subtitles.cues import cues_of, is_webvtt
from llama_recipes_ext.documents.formats.subtitles.phrases import phrases_of, sentences_of
from llama_recipes_ext.documents.formats.subtitles.sentence import Sentence
from llama_recipes_ext.languages.codes import parse_language


class Subtitles:
    def __init__(self, original: Original, order: Order) -> None:
        self._file = file = File(original)
        is_vtt = is_webvtt(file)
        phrases = phrases_of(file.text, cues_of(file), parse_language(order.src))
        self._sentences = [Sentence(file.text, each, is_vtt) for each in sentences_of(phrases)]
        self.segments = [file.segment(each.text, each.spans[0].start, each.can_hold) for each in self._sentences]

    def write(self, translations: Sequence[str | None]) -> bytes:
        edits: Replacements = {}
        for sentence, translation in zip(self._sentences, translations, strict=True):
            if translation is not None:
                edits |= sentence.edits(translation)
        return self._file.encoded(spelled(Edits(edits).applied([self._file.whole]), self._file.text))


def read(original: Original, order: Order) -> Subtitles:
    return Subtitles(original, order)
