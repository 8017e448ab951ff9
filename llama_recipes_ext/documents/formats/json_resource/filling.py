"""A JSON resource as a document: the same keys, with translations for texts."""

from collections.abc import Sequence

from llama_recipes_ext.documents.document import Order, Original
from llama_recipes_ext.documents.formats.json_resource.plural_keys import give_target_forms
from llama_recipes_ext.documents.formats.json_resource.resource import Keys, Resource, is_translation
from llama_recipes_ext.documents.formats.json_resource.tree import Node
from llama_recipes_ext.documents.formats.target_language import holds_other_language, is_language, is_other_language
from llama_recipes_ext.documents.messages.message import Message
from llama_recipes_ext.errors import XConstError


class Filling:
    def __init__(self, original: Original, order: Order) -> None:
        resource = Resource.read(original)
        self._root = resource.root
        earlier = _earlier(resource, order)
        for _, node in resource.nodes():
            give_target_forms(node, order)
        if (locale := resource.locale) and not is_language(locale.text or "", order.tgt):
            locale.set_text(order.tgt.replace("-", "_") if locale.key == "@@locale" else order.tgt)
        known = dict(earlier.messages()) if earlier else {}
        self._gaps: list[tuple[Node, Message]] = []
        for keys, node in resource.messages():
            if keys in known and is_translation(known[keys].text or "", node.text):
                node.token = known[keys].token
            else:
                self._gaps.append((node, Message(node.text or "", resource.dialect, f"line {node.line}", order)))
        if earlier and order.earlier:
            _keep_other_keys(self._root, earlier.root, (), order.earlier)
        self.segments = [segment for _, message in self._gaps for segment in message.segments]

    def write(self, translations: Sequence[str | None]) -> bytes:
        remaining = iter(translations)
        for node, message in self._gaps:
            if text := message.written(remaining):
                node.set_text(text)
        return self._root.written().encode()


def _earlier(source: Resource, order: Order) -> Resource | None:
    """None also for a copy of the source."""
    if not order.earlier or not order.earlier.text().strip():
        return None
    earlier = Resource.read(order.earlier)
    if _texts(earlier) == _texts(source):
        return None
    stated = (locale.text or "") if (locale := earlier.locale) else ""
    if is_other_language(stated, order.tgt) and not is_language(stated, order.src):
        raise holds_other_language(order.earlier.path, stated, order.tgt)
    return earlier


def _texts(resource: Resource) -> dict[Keys, str | None]:
    return {keys: node.text for keys, node in resource.messages()}


def _keep_other_keys(node: Node, old: Node, keys: Keys, earlier: Original) -> None:
    """What only the earlier output has goes to the end of its object or array."""
    if old.token != node.token and (old.children or (old.text and node.text is None)):
        where = ".".join(keys) or "the top level"
        raise XConstError(
            f"{earlier.path}, line {old.line}: {where} has another shape in the source. Remove or rename it."
        )
    own = node.by_key()
    for child in old.children:
        if child.key in own:
            _keep_other_keys(own[child.key], child, (*keys, child.key), earlier)
            continue
        if node.children:
            child.before = node.children[-1].before
        else:
            node.inner_end = old.inner_end
        node.children.append(child)
