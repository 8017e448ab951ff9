"""What an inline element of XLIFF or TMX says that it stands for, and the name that a model sees for it."""

import html
import re
from functools import lru_cache

from llama_recipes_ext.documents.codes import CODE, Kind, is_tag, kind_of, tag_name
from llama_recipes_ext.documents.formats.xml_units import Element, child, local_name

PHRASE = "{http://www.memsource.com/mxlf/2.0}"
BREAK = "br"
_HALVES: dict[str, Kind] = {**dict.fromkeys(["bpt", "bx", "sc", "sm"], "open")}
_HALVES |= dict.fromkeys(["ept", "ex", "ec", "em"], "close")
_POSITIONS: dict[str, Kind] = {"open": "open", "begin": "open", "close": "close", "end": "close"}
_ANGULAR: dict[str, Kind] = {"START": "open", "CLOSE": "close", "TAG": "lone"}
_TAGS_BY_TYPE = {"bold": "b", "italic": "i", "underlined": "u", "ulined": "u", "link": "a", "image": "img"}
_FORMATTING_TYPES = {"fmt", "font", "color", "index", "fnote", "enote"}
_FORMATTING = re.compile(r"\s*+(<|&lt;|\{?\\)")
_BREAK = re.compile(r"<(br|tab)\b|^\\(n|line|par|tab)\b|^(x-)?(lb|br|tab)$|^xlf:lb$|^\s+$", re.IGNORECASE)
_WRAPPED = re.compile(r'<mq:\w+ [^>]*?\bval="([^"]*)"')  # memoQ's tag around the document's own code
_LONGEST_ID = 24


def id_of(element: Element) -> str:
    return element.get("id") or element.get("x") or ""


def stated_code(element: Element) -> str:
    """The original document's own code, such as `%s` or `<b>`. Empty if the element does not say."""
    if child(element, "sub") is not None:  # it holds text of its own, like a button's picture, so it has a meaning
        return ""
    content = None if local_name(element) in ("g", "pc", "mrk", "hi") else element.text
    attributes = (element.get(name) for name in ("equiv-text", "disp", "dispStart", "equiv"))
    code = content or _original_data(element) or next(filter(None, attributes), "")
    if wrapped := _WRAPPED.match(code):
        return html.unescape(wrapped[1])
    return code or _code_by_type(element)


def kind_of_element(element: Element, code: str) -> Kind:
    """For one that holds no text to translate. Angular and others write both tags of a pair as placeholders."""
    kind = _HALVES.get(local_name(element)) or _POSITIONS.get(element.get("pos", ""))
    return kind or _angular_kind(element) or kind_of_code(code)


def kind_of_code(code: str) -> Kind:
    return kind_of(code) if is_tag(code) and CODE.fullmatch(code) else "lone"


def partner_key(element: Element, code: str) -> str:
    """What the two halves of a pair share."""
    if local_name(element) not in _HALVES:
        return "angular" if _angular_kind(element) else tag_name(code)
    return "#" + (element.get("startRef") or element.get("rid") or element.get("i") or id_of(element))


def pair_name(code: str) -> str:
    return tag_name(code) if re.fullmatch("[A-Za-z]{1,16}[1-6]?", tag_name(code)) else "g"


def lone_name(code: str, label: str) -> str:
    """A variable stays as it is. What may be one goes by its `label`, as `{COUNT}`."""
    if _BREAK.search(code):
        return BREAK
    if _FORMATTING.match(code):
        return "img" if tag_name(code) == "img" else "x"
    if CODE.fullmatch(code):
        return code
    return f"{{{label}}}" if len(label) <= _LONGEST_ID else "x"


@lru_cache(maxsize=1)
def phrase_codes(unit: Element) -> dict[str, str] | None:
    """What each `{1}` stands for. None unless Phrase wrote the unit."""
    if not any(name.startswith(PHRASE) for name in unit.attrib):
        return None
    marks = unit.iterfind(f"{PHRASE}tunit-metadata/{PHRASE}mark")
    return {mark.get("id"): mark.findtext(f"{PHRASE}content", "") for mark in marks}


def _angular_kind(element: Element) -> Kind | None:
    prefix, underscore, _ = id_of(element).partition("_")
    return _ANGULAR.get(prefix) if underscore else None


def _code_by_type(element: Element) -> str:
    types = [element.get(key, "") for key in ("ctype", "subType", "type")]
    if local_name(element) == "cp" or any(map(_BREAK.search, types)):  # cp is a control character
        return "<br/>"
    for each in types:
        if name := _TAGS_BY_TYPE.get(each) or (each.removeprefix("xlf:") if each.startswith("xlf:") else ""):
            return f"<{name}/>"
    return "<g/>" if types[0] or types[2] in _FORMATTING_TYPES or _angular_kind(element) else ""


def _original_data(element: Element) -> str | None:
    """XLIFF 2 keeps a code's text apart, at the top of the unit."""
    if reference := element.get("dataRef") or element.get("dataRefStart"):
        for unit in element.iterancestors("{*}unit"):
            return _data_by_id(unit).get(reference)
    return None


@lru_cache(maxsize=1)  # a unit may have thousands of segments
def _data_by_id(unit: Element) -> dict[str, str | None]:
    return {data.get("id"): data.text for data in unit.iter("{*}data")}
