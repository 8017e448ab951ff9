"""Which plural categories a translation needs, by CLDR, and which of the source's texts each is translated from."""

from collections.abc import Mapping
from functools import lru_cache

from babel import Locale, UnknownLocaleError

from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.document import Order

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
SAMPLE_COUNTS = range(1001)  # enough to tell a form for one number from a form for many


def locale_of(tag: str) -> Locale | None:
    """None for a language that CLDR lacks."""
    for name in (tag.replace("-", "_"), tag.partition("-")[0]):
        try:
            return Locale.parse(name)
        except (UnknownLocaleError, ValueError):
            continue
    return None


@lru_cache(maxsize=256)
def counts_by_category(tag: str, ordinal: bool = False) -> dict[str, frozenset[int]]:
    """A language's categories in CLDR's order, each with its sample counts. One that is unknown counts as English."""
    locale = locale_of(tag) or Locale("en")
    rule = locale.ordinal_form if ordinal else locale.plural_form
    named = [rule(count) for count in SAMPLE_COUNTS]
    own = [category for category in CATEGORIES if category in rule.tags or category == "other"]
    return {category: frozenset(n for n in SAMPLE_COUNTS if named[n] == category) for category in own}


def target_forms(forms: Mapping[str, str], order: Order, ordinal: bool = False) -> dict[str, str]:
    """For the source's texts by selector: each selector of the translation, with the source's that it comes from."""
    if "other" not in forms:
        return {selector: selector for selector in forms}
    targets = counts_by_category(order.tgt, ordinal)
    # `=0` stays, and so does an English `zero`, which some libraries use in its place.
    sources = counts_by_category(order.src, ordinal)
    chosen = {selector: selector for selector in forms if selector not in sources}
    for category, counts in targets.items():
        is_covered = bool(counts) and all(f"={count}" in forms for count in counts)
        if category in forms or not is_covered:
            fits = category in forms and not ordinal and _can_serve(forms[category], forms["other"], counts)
            chosen[category] = category if fits else "other"
    return dict(sorted(chosen.items(), key=lambda item: CATEGORIES.index(item[0]) if item[0] in CATEGORIES else -1))


def _can_serve(form: str, other: str, counts: frozenset[int]) -> bool:
    """`One file` won't do for Russian's `one`, which is also the form for 21."""
    return len(counts) == 1 or (set(CODE.findall(other)) <= set(CODE.findall(form)) and ("#" in form) >= ("#" in other))
