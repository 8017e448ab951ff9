"""Plurals that are keys: i18next's `item_one` and `item_other`, or an object with `one` and `other`."""

import re
from collections import defaultdict

from llama_recipes_ext.documents.document import Order
from llama_recipes_ext.documents.formats.json_resource.tree import Node
from llama_recipes_ext.documents.messages.plurals import CATEGORIES, counts_by_category, target_forms

_FORM = re.compile(rf"(|.*_)({'|'.join(CATEGORIES)})", re.DOTALL)
_COUNT = re.compile(r"\{\s*+count\b")


def give_target_forms(node: Node, order: Order) -> None:
    """Each key that is added holds the source text that it is to be translated from."""
    groups: dict[str, dict[str, Node]] = defaultdict(dict)
    for child in node.children:
        if child.text is not None and (form := _FORM.fullmatch(child.key)):
            groups[form[1]][form[2]] = child
    replacements: dict[int, list[Node]] = {}
    for stem, forms in groups.items():
        if _is_plural(stem, forms, node, order):
            replacements |= _replacements(stem, forms, order)
    node.children = [new for child in node.children for new in replacements.get(id(child), [child])]


def _is_plural(stem: str, forms: dict[str, Node], parent: Node, order: Order) -> bool:
    """`category_other` alone is none, and nor are `one` and `other` among other keys."""
    if "other" not in forms or (not stem and len(forms) < len(parent.children)):
        return False
    is_only_form = len(counts_by_category(order.src, stem.endswith("_ordinal_"))) == 1
    return "one" in forms or (is_only_form and _has_count(forms))


def _replacements(stem: str, forms: dict[str, Node], order: Order) -> dict[int, list[Node]]:
    texts = {category: form.text or "" for category, form in forms.items()}
    sources = target_forms(texts, order, ordinal=stem.endswith("_ordinal_"))
    # Without a count it may be no plural, so every key stays.
    replacements = {
        id(form): [form] * (category in sources or not _has_count(forms)) for category, form in forms.items()
    }
    added = [forms["other"].renamed(stem + category) for category in sources if category not in forms]
    replacements[id(forms["other"])][:0] = added
    for category, source in sources.items():
        if category in forms:
            forms[category].set_text(texts[source])
    return replacements


def _has_count(forms: dict[str, Node]) -> bool:
    return bool(_COUNT.search(forms["other"].text or ""))
