"""Text to token ids for encoder-decoder models. A prompt is the encoder's input, with a family's language marks."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from llama_recipes_ext import files
from llama_recipes_ext.data.reading.corpus import Pair
from llama_recipes_ext.data.tokens.encoders import EncodedPair, TextEncoder, plain_text_tokenizer
from llama_recipes_ext.data.tokens.frames import Frame
from llama_recipes_ext.data.tokens.language_tokens import MADLAD, NLLB, OWN, Convention, LanguageTokens
from llama_recipes_ext.languages.codes import Direction, language_name
from llama_recipes_ext.prompts import Template

Marks = tuple[list[int], list[int]]  # before and after the source


class Seq2SeqEncoder(TextEncoder):
    """For a model with a token for each language. Templates play no part."""

    has_copy_view = True  # the model can be asked to translate a language into itself

    def __init__(self, tokenizer: Any, conventions: Iterable[Convention] = (OWN, NLLB)) -> None:
        super().__init__(tokenizer)
        self.languages = LanguageTokens.among(self._controls, tokenizer.name_or_path, conventions)
        self.forced_start = self.languages.convention.opens_decoder

    def fingerprint(self) -> str:
        return files.digest([self._spec, self.languages.ids, self.languages.convention, self.end_id])

    def frame(self, template: Template) -> Frame:
        return Frame([], "", "", "", self.end_id)

    def marks(self, direction: Direction) -> Marks:
        languages, convention = self.languages, self.languages.convention
        languages.check_known(direction)
        before, after = (
            languages.placed(each, direction, self.end_id) for each in (convention.before, convention.after)
        )
        return before, after

    def forced_ids(self, direction: Direction) -> list[int]:
        return self.languages.placed(self.languages.convention.opening, direction, self.end_id)

    def check_apart(self, targets: Collection[str]) -> None:
        self.languages.check_apart(targets)

    def prompts(self, items: Sequence[tuple[Template, Direction, str]]) -> list[list[int]]:
        return self._inputs([direction for _, direction, _ in items], self.sentences([text for *_, text in items]))

    def pairs(self, pairs: Sequence[Pair], templates: Sequence[Template]) -> list[EncodedPair]:
        directions, texts = [pair.direction for pair in pairs], [pair.target for pair in pairs]
        prompts = self._inputs(directions, self.sentences([pair.source for pair in pairs]))
        targets = self.targets(texts, templates)
        forced = {direction: self.forced_ids(direction) for direction in set(directions)}
        whole = [forced[direction] + ids for direction, ids in zip(directions, targets, strict=True)]
        if not self.has_copy_view:
            return list(map(EncodedPair, prompts, prompts, whole))
        copies = self._inputs([Direction(way.tgt, way.tgt) for way in directions], self._as_sources(texts, targets))
        return list(map(EncodedPair, prompts, copies, whole))

    def targets(self, texts: Sequence[str], templates: Sequence[Template]) -> list[list[int]]:
        return [[*ids, self.end_id] for ids in self.sentences(texts)]

    @cached_property
    def line_breaks(self) -> list[int]:
        """Such a model has no document to go on with."""
        return []

    def _as_sources(self, texts: Sequence[str], targets: list[list[int]]) -> list[list[int]]:
        return [ids[:-1] for ids in targets]

    def _inputs(self, directions: Sequence[Direction], sources: list[list[int]]) -> list[list[int]]:
        marks = {direction: self.marks(direction) for direction in dict.fromkeys(directions)}
        return [marks[way][0] + ids + marks[way][1] for way, ids in zip(directions, sources, strict=True)]

    @cached_property
    def _opening(self) -> Tokenizer:
        spec = json.loads(self._spec)
        if spec["model"]["type"] == "Unigram":
            # A unigram model matches every entry of its vocabulary. No piece of text holds a space, so these cannot.
            hidden = {token: f" {token}" for token in self._controls}
            spec["model"]["vocab"] = [[hidden.get(piece, piece), score] for piece, score in spec["model"]["vocab"]]
            for added in (added for added in spec["added_tokens"] if added["content"] in hidden):
                added.update(content=hidden[added["content"]], special=True)
        return plain_text_tokenizer(json.dumps(spec))


class MadladEncoder(Seq2SeqEncoder):
    """`<2de> source`. Its language tokens are ordinary pieces, and so come after the piece for a space."""

    def __init__(self, tokenizer: Any, language_tokens: Mapping[str, int]) -> None:
        TextEncoder.__init__(self, tokenizer)
        self._controls |= language_tokens
        self.languages = LanguageTokens.among(language_tokens, tokenizer.name_or_path, [MADLAD])
        self._space = tokenizer.encode(min(language_tokens), add_special_tokens=False)[:-1]

    def marks(self, direction: Direction) -> Marks:
        before, after = super().marks(direction)
        return self._space + before, after


class T5Encoder(Seq2SeqEncoder):
    """`translate English to German: source`."""

    def __init__(self, tokenizer: Any) -> None:
        TextEncoder.__init__(self, tokenizer)

    def fingerprint(self) -> str:
        return TextEncoder.fingerprint(self)

    def marks(self, direction: Direction) -> Marks:
        (task,) = self.sentences([f"translate {language_name(direction.src)} to {language_name(direction.tgt)}:"])
        return task, [self.end_id]

    def forced_ids(self, direction: Direction) -> list[int]:
        return []

    def check_apart(self, targets: Collection[str]) -> None:
        """Every region has a name of its own."""
