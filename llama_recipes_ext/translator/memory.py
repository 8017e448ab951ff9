"""A translation memory: exact matches to reuse, and close ones to show the model."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Self

from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus, one_line
from llama_recipes_ext.documents.layout import without_breaks
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.documents.terms import words_in
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction

_CLOSE = 0.6  # of the words. Further off, a model starts to take over the example's meaning
_LONGEST_EXAMPLE = 400  # characters
# So that a lookup takes no longer in a large memory.
_RAREST_WORDS, _ENTRIES_A_WORD, _FINALISTS = 6, 200, 8


class Memory:
    def __init__(self, targets: Mapping[str, str]) -> None:
        self._targets = {_key(source): target for source, target in targets.items()}

    @classmethod
    def read(cls, path: str | Path, direction: Direction, encoding: str = "utf-8-sig") -> Self:
        """Of several translations of one source, the commonest counts, and of those the last."""
        settings = CorpusSettings(data_path=(str(path),), directions=(str(direction),), encoding=encoding)
        targets = defaultdict(list)
        for pair in Corpus(settings, may_lack_directions=True, tidy=str.strip).pairs():
            targets[_key(pair.source)].append(pair.target)
        if not targets:
            raise XConstError(f"The memory {path} has no translations for {direction}.")
        return cls({source: Counter(reversed(own)).most_common(1)[0][0] for source, own in targets.items()})

    def exact(self, text: str) -> str | None:
        """Spacing aside, and only if its codes are right."""
        found = self._targets.get(_key(text))
        if found is None or not Skeleton(text).accepts(found):
            return None
        return found if "\n" in text.strip() else _flat(found)

    def closest(self, text: str) -> tuple[str, str] | None:
        """A source and its target."""
        if len(text) > _LONGEST_EXAMPLE:
            return None
        words = words_in(text)
        holders = sorted((self._holders[word] for word in dict.fromkeys(words) if word in self._holders), key=len)
        shared = Counter(source for own in holders[:_RAREST_WORDS] for source in own[-_ENTRIES_A_WORD:])
        finalists = (source for source, _ in shared.most_common(_FINALISTS))
        matches = ((SequenceMatcher(None, words, words_in(source), False).ratio(), source) for source in finalists)
        likeness, source = max(matches, default=(0.0, ""))
        return (source, _flat(self._targets[source])) if likeness >= _CLOSE else None

    @cached_property
    def _holders(self) -> dict[str, list[str]]:
        """The sources that have each word."""
        holders = defaultdict(list)
        for source, target in self._targets.items():
            for word in set(words_in(source)) if max(len(source), len(target)) <= _LONGEST_EXAMPLE else ():
                holders[word].append(source)
        return dict(holders)


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _flat(text: str) -> str:
    return without_breaks(one_line(text))
