"""What a user gives beside the text: a glossary and a translation memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from llama_recipes_ext.data.reading.glossary import read_glossary
from llama_recipes_ext.documents.terms import Glossary, Term
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.memory import Memory

Entries = Mapping[str, str | Sequence[str] | None]  # None keeps a term as it is


@dataclass(frozen=True)
class Aids:
    """For one direction."""

    glossary: Glossary | None = None
    memory: Memory | None = None

    def terms_in(self, text: str) -> tuple[Term, ...]:
        return self.glossary.terms_in(text) if self.glossary else ()

    def recall(self, text: str) -> str | None:
        return self.memory.exact(text) if self.memory else None

    def examples_for(self, text: str) -> tuple[tuple[str, str], ...]:
        closest = self.memory.closest(text) if self.memory else None
        return (closest,) if closest else ()


def glossary_of(
    given: str | Path | Entries | None, direction: Direction, encoding: str = "utf-8-sig"
) -> Glossary | None:
    if given is None:
        return None
    if isinstance(given, str | Path):
        return Glossary(read_glossary(Path(given), direction, encoding), direction.src)
    if not isinstance(given, Mapping):
        raise XConstError(f"A glossary is a path, a dict, or one dict a text, not {type(given).__name__}.")
    return Glossary((_term(*entry) for entry in given.items()), direction.src)


def memory_of(path: str | Path | None, direction: Direction, encoding: str = "utf-8-sig") -> Memory | None:
    return None if path is None else Memory.read(path, direction, encoding)


def _term(source: object, target: object) -> Term:
    targets = [source] if target is None else list(target) if isinstance(target, list | tuple) else [target]
    texts = [each for each in (source, *targets) if isinstance(each, str) and each.strip()]
    if not targets or len(texts) <= len(targets):
        raise XConstError(f"The glossary's entry {source!r}: {target!r} is not a term with its translations.")
    return Term(texts[0], tuple(texts[1:]))
