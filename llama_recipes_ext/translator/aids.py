"""What a user gives beside the text: a glossary and a translation memory."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.data.reading.corpus import Corpus, one_line
from llama_recipes_ext.documents.layout import without_breaks
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.documents.terms import Glossary, Term
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction

Entries = Mapping[str, str | Sequence[str] | None]  # None keeps a term as it is


@dataclass(frozen=True)
class Aids:
    """For one direction."""

    glossary: Glossary | None = None
    memory: Mapping[str, str] = field(default_factory=dict)

    def terms_in(self, text: str) -> tuple[Term, ...]:
        return self.glossary.terms_in(text) if self.glossary else ()

    def recall(self, text: str) -> str | None:
        """An exact match, spacing aside, whose codes are right."""
        found = self.memory.get(_key(text)) if self.memory else None
        if found is None or not Skeleton(text).accepts(found):
            return None
        return found if "\n" in text.strip() else without_breaks(one_line(found))


def glossary_of(
    given: str | Path | Entries | None, direction: Direction, encoding: str = "utf-8-sig"
) -> Glossary | None:
    if given is None:
        return None
    if isinstance(given, str | Path):
        from llama_recipes_ext.data.reading.glossary import read_glossary

        return Glossary(read_glossary(Path(given), direction, encoding), direction.src)
    if not isinstance(given, Mapping):
        raise XConstError(f"A glossary is a path, a dict, or one dict a text, not {type(given).__name__}.")
    return Glossary((_term(*entry) for entry in given.items()), direction.src)


def memory_of(path: str | Path | None, direction: Direction, encoding: str = "utf-8-sig") -> dict[str, str]:
    """Of several translations of one source, the commonest counts, and of those the last."""
    if path is None:
        return {}
    settings = CorpusSettings(data_path=(str(path),), directions=(str(direction),), encoding=encoding)
    targets = defaultdict(list)
    for pair in Corpus(settings, tidy=str.strip).pairs():
        targets[_key(pair.source)].append(pair.target)
    return {source: Counter(reversed(own)).most_common(1)[0][0] for source, own in targets.items()}


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _term(source: object, target: object) -> Term:
    targets = [source] if target is None else list(target) if isinstance(target, list | tuple) else [target]
    texts = [each for each in (source, *targets) if isinstance(each, str) and each.strip()]
    if not targets or len(texts) <= len(targets):
        raise XConstError(f"The glossary's entry {source!r}: {target!r} is not a term with its translations.")
    return Term(texts[0], tuple(texts[1:]))
