"""Which strings of a JSON resource are messages, and what its library makes of their characters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from llama_recipes_ext.documents.document import Original
from llama_recipes_ext.documents.formats.json_resource.tree import Node, parse
from llama_recipes_ext.documents.messages.phrase import Dialect, with_safe_apostrophes
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import find_language

_ARB = Dialect(kept=("[{}]",), escape=with_safe_apostrophes)
_CHROME = Dialect(hidden=(r"\$(?:[\w@]{1,64}\$|[1-9]|\$)",), kept=(r"\$", "[{}]"))
# Nothing tells vue-i18n's files from others, so its links and literals are minded in all of them.
_VUE_SYNTAX = (r"@(?:\.[a-z]{1,16})?:(?:\([\w.-]{1,256}\)|[\w.-]{0,255}\w)", r"\{'[^'\n]{1,64}'\}")
_GENERAL = Dialect(pipes=True, hidden=_VUE_SYNTAX, kept=("[{}|@]",), escape=with_safe_apostrophes)
_NOTE = re.compile(r"@.*|\$schema|//.*|_+comments?(?:\W.*|_.*|\d*)", re.DOTALL)
_MESSAGE_FIELDS = ("message", "defaultMessage")
_NOTE_FIELDS = {"description", "placeholders", "meaning", "context", "comment"}
_LOCALE = re.compile(r"[a-z]{2,3}(?:[-_]\w+)*")
_MOST_WORDS_ALIKE = 3  # `OK` or a product's name may be its own translation, but hardly a sentence

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Resource:
    root: Node
    dialect: Dialect
    has_records: bool  # whether each key has its message and notes in an object

    @classmethod
    def read(cls, original: Original) -> "Resource":
        root = parse(original.text(), original.path)
        if not root.is_object and (root.token != "[" or any(child.is_object for child in root.children)):
            raise XConstError(f"{original.path} is not a JSON resource, which has an object of keys and their texts.")
        entries = [child for child in root.children if not _NOTE.fullmatch(child.key)]
        if entries and all(map(_is_record, entries)):
            return cls(root, _CHROME if "message" in entries[0].by_key() else _ARB, has_records=True)
        is_arb = original.path.suffix.lower() == ".arb" or "@@locale" in root.by_key()
        return cls(root, _ARB if is_arb else _GENERAL, has_records=False)

    @property
    def locale(self) -> Node | None:
        """Where ARB and Angular state the file's language."""
        members = self.root.by_key()
        node = members.get("@@locale") or (members.get("locale") if "translations" in members else None)
        return node if node and node.text and _LOCALE.fullmatch(node.text) and find_language(node.text) else None

    def messages(self) -> Iterator[tuple[Keys, Node]]:
        locale = self.locale
        for keys, node in self.nodes():
            if node.text is not None and node is not locale and (not self.has_records or _is_message_field(keys)):
                yield keys, node

    def nodes(self) -> Iterator[tuple[Keys, Node]]:
        """All but the notes. A node's children are looked at only once it has been given."""
        return _below(self.root, ())


def is_translation(text: str, source: str | None) -> bool:
    """Where a text has no translation, a resource has the source, or nothing."""
    words = text.split()
    return bool(words) and (text != source or len(words) <= _MOST_WORDS_ALIKE)


def _below(node: Node, keys: Keys) -> Iterator[tuple[Keys, Node]]:
    yield keys, node
    for child in node.children:
        if not _NOTE.fullmatch(child.key):
            yield from _below(child, (*keys, child.key))


def _is_record(node: Node) -> bool:
    members = node.by_key()
    fields = members.keys() - _NOTE_FIELDS
    return len(fields) == 1 and fields <= set(_MESSAGE_FIELDS) and members[fields.pop()].text is not None


def _is_message_field(keys: Keys) -> bool:
    return len(keys) == 2 and keys[1] in _MESSAGE_FIELDS
