"""What each element means to a translator."""

from llama_recipes_ext.documents.formats.html.tags import Tag
from llama_recipes_ext.documents.formats.prose.tokens import TokenKind
from llama_recipes_ext.languages.codes import find_language


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


BLOCKS = _names(
    "address article aside blockquote body caption center col colgroup dd details dialog dir div dl dt fieldset "
    "figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr html legend li listing main "
    "menu nav ol p pre search section summary table tbody td tfoot th thead tr ul xmp"
)
# These have a text of their own too, but may stand within a paragraph.
APART = BLOCKS | _names(
    "audio base button canvas datalist iframe label link marquee meta noembed noframes noscript object optgroup "
    "option script select style template textarea title video"
)
VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
_CODE = _names("code kbd listing math pre samp script style textarea tt var")
_DECORATION = _names("rp rt svg")
# Mentions, hashtags and attachments as Mastodon and Discourse write them, formulas, and icons that a font draws.
_KEPT_CLASSES = _names(
    "notranslate mention mention-group hashtag hashtag-cooked emoji filename informations math katex "
    "material-icons material-symbols-outlined"
)
# Editors put a `lang` on any span or paragraph. On these it is meant.
_QUOTING = _names("a blockquote cite em i option q")

# A start tag: (the elements that it ends, unless one of these is nearer)
_CELLS, _SECTIONS = ("td", "th"), ("thead", "tbody", "tfoot", "caption")
IMPLIED_ENDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "a": (("a",), _CELLS),
    "li": (("li",), ("ul", "ol", "menu")),
    "tr": (("tr", *_CELLS, "caption"), ("table",)),
    "body": (("head",), ()),
    **dict.fromkeys(["dt", "dd"], (("dt", "dd"), ("dl",))),
    **dict.fromkeys(["rt", "rp"], (("rt", "rp"), ("ruby",))),
    **dict.fromkeys(["option", "optgroup"], (("option",), ("select",))),
    **dict.fromkeys(_CELLS, (_CELLS, ("table",))),
    **dict.fromkeys(_SECTIONS, ((*_SECTIONS, "tr", *_CELLS), ("table",))),
}


def holds_code(tag: Tag) -> bool:
    return tag.name in _CODE or tag.name in _DECORATION


def lone_kind(tag: Tag) -> TokenKind:
    """Of an element that stays whole."""
    if tag.name in APART:
        return "boundary"
    if tag.name == "br":
        return "break"
    is_empty = tag.name in VOID or tag.closes_itself
    return "mark" if is_empty or tag.name in _DECORATION else "word"


def is_translated(tag: Tag, inherited: bool, src: str) -> bool:
    if not tag.attributes:
        return inherited
    if tag.get("translate") == "no" or not _KEPT_CLASSES.isdisjoint(tag.get("class").split()):
        return False
    if tag.name in _QUOTING and tag.get("lang") and not is_in(tag, src):
        return False
    return inherited or ("translate" in tag.attributes and tag.get("translate") in ("yes", ""))


def is_in(tag: Tag, language: str) -> bool:
    """By its own attributes."""
    stated = tag.get("lang") or tag.get("xml:lang")
    return bool(stated) and find_language(stated) == find_language(language)
