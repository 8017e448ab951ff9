"""The sources and targets of an XLIFF unit, and how a target is marked as machine output."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from llama_recipes_ext.documents.formats.xml_units import Element, Vocabulary, child, children, inherited, local_name
from llama_recipes_ext.documents.messages.phrase import Dialect

XLIFF = Vocabulary({"xliff": ("trans-unit", "unit")}, "not XLIFF")
NOT_BEGUN = ("new", "needs-translation", "initial")
MACHINE_TARGET = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}  # in XLIFF 1.2
MACHINE_SEGMENT = {"state": "translated", "subState": "xconst:needs-review-mt"}  # XLIFF 2 has no state of its own
DIALECT = Dialect(pipes=True)  # as Symfony writes plurals
_KEY = re.compile(r"[\w-]++(?:\.[\w-]++)+|[^\W_][\w-]*_[\w-]+|[a-z]+(?:[A-Z][a-z\d]+){2,}")  # cart.empty, cart_empty


class Part(NamedTuple):
    """A unit or one of its segments."""

    source: Element
    target: Element | None
    stated_on: Element | None  # the element with its state
    mark: str | None = None  # the id of an XLIFF 1.2 segment

    @property
    def attributes(self) -> dict[str, str]:
        return {} if self.stated_on is None else dict(self.stated_on.attrib)

    @property
    def state(self) -> str:
        return self.attributes.get("state", "")

    @property
    def is_copy(self) -> bool:
        return self.target is not None and _words(self.target) == _words(self.source)

    @property
    def is_translated(self) -> bool:
        """Tools put a copy of the source in a new target."""
        return not is_blank(self.target) and not (self.state in NOT_BEGUN and self.is_copy)

    @property
    def is_machine_output(self) -> bool:
        return any(marks.items() <= self.attributes.items() for marks in (MACHINE_TARGET, MACHINE_SEGMENT))


def parts_of(unit: Element) -> list[Part]:
    return [part for part in _parts(unit) if part.source is not None]


def is_translatable(unit: Element) -> bool:
    return inherited(unit, "translate") != "no" and unit.get("restype") != "x-gettext-domain-header"


def is_key(text: str, unit: Element) -> bool:
    """Whether a source is only the unit's name."""
    return text in (unit.get("resname"), unit.get("name"), unit.get("id")) and bool(_KEY.fullmatch(text[:200]))


def is_blank(element: Element | None) -> bool:
    if element is None:
        return True
    return not _words(element) and all(local_name(each) in ("mrk", "") for each in element.iterdescendants())


def segment_marks(element: Element | None) -> dict[str | None, Element]:
    marks = () if element is None else element.iter("{*}mrk")
    return {mark.get("mid"): mark for mark in marks if _is_segment(mark) and not any(map(_is_segment, _around(mark)))}


def _is_segment(mark: Element) -> bool:
    return mark.get("mtype") == "seg"


def _around(mark: Element) -> Iterator[Element]:
    return mark.iterancestors("{*}mrk")


def _parts(unit: Element) -> list[Part]:
    if local_name(unit) == "unit":
        return [Part(child(each, "source"), child(each, "target"), each) for each in children(unit, "segment")]
    target = child(unit, "target")
    sources, targets = segment_marks(child(unit, "seg-source")), segment_marks(target)
    if sources and (targets or _lacks_text(target)):
        return [Part(source, targets.get(mark), target, mark) for mark, source in sources.items()]
    return [Part(child(unit, "source"), target, target)]


def _lacks_text(target: Element | None) -> bool:
    return target is None or not _words(target)


def _words(element: Element) -> list[str]:
    return element.xpath("string()").split()
