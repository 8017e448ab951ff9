"""The units of an XLIFF, TMX or TBX file, one at a time. Entities are never expanded."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from lxml import etree

from llama_recipes_ext.documents.lines import MAX_NESTING
from llama_recipes_ext.errors import XConstError

Element = Any  # of lxml, which has no type hints
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Vocabulary(NamedTuple):
    units: Mapping[str, tuple[str, ...]]  # their names, by the root's
    otherwise: str  # what a file with another root is: `not XLIFF`


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def children(element: Element, name: str) -> Iterator[Element]:
    return element.iterchildren(f"{{*}}{name}")


def child(element: Element, name: str) -> Element | None:
    return next(children(element, name), None)


def inherited(element: Element, *attributes: str) -> str | None:
    while element is not None:
        for attribute in attributes:
            if value := element.get(attribute):
                return value
        element = element.getparent()
    return None


def streamed_units(stream: IO[bytes], path: Path, vocabulary: Vocabulary) -> Iterator[Element]:
    """Each unit, still attached to its ancestors. Everything already read is freed."""
    for element, is_unit in _finished_elements(stream, path, vocabulary):
        if is_unit:
            yield element
        if (parent := element.getparent()) is not None:
            element.clear()
            while element.getprevious() is not None:
                del parent[0]


def root_and_units(stream: IO[bytes], path: Path, vocabulary: Vocabulary) -> tuple[Element, list[Element]]:
    finished = list(_finished_elements(stream, path, vocabulary))
    return finished[-1][0], [element for element, is_unit in finished if is_unit]


def _finished_elements(stream: IO[bytes], path: Path, vocabulary: Vocabulary) -> Iterator[tuple[Element, bool]]:
    """The units and the elements outside them, each with whether it is a unit."""
    depth, unit_depth, unit_names = 0, 0, None
    events = etree.iterparse(stream, ("start", "end"), resolve_entities=False, load_dtd=False, no_network=True)
    try:
        for event, element in events:
            if event == "start":
                depth += 1
                unit_names = unit_names or _check_root(element, path, vocabulary)
                if depth > MAX_NESTING:
                    place = f"{path}, line {element.sourceline}"
                    raise XConstError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels.")
                if not unit_depth and local_name(element) in unit_names:
                    unit_depth = depth
                continue
            if depth == unit_depth:
                unit_depth = 0
                if next(element.iter(etree.Entity), None) is not None:
                    raise _entities(f"{path}, line {element.sourceline}")
                yield element, True
            elif not unit_depth:
                yield element, False
            depth -= 1
    except etree.XMLSyntaxError as error:
        raise XConstError(f"{path}: not valid XML: {error.msg}") from None


def _check_root(root: Element, path: Path, vocabulary: Vocabulary) -> tuple[str, ...]:
    """The names that this kind of file gives its units."""
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise _entities(path)
    if local_name(root) not in vocabulary.units:
        raise XConstError(f"{path} is {vocabulary.otherwise}: its root element is <{local_name(root)}>.")
    return vocabulary.units[local_name(root)]


def _entities(place: object) -> XConstError:
    return XConstError(f"{place}: XML entities are never expanded. Export the file with the characters written out.")
