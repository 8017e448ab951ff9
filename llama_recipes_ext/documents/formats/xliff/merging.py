"""An earlier output's translated units carried into a new source file."""

from collections import Counter
from collections.abc import Iterator

from llama_recipes_ext.documents.formats.xliff.editing import Edit, XliffText, declarations, with_attributes
from llama_recipes_ext.documents.formats.xliff.inline import pieces_of
from llama_recipes_ext.documents.formats.xliff.units import parts_of
from llama_recipes_ext.documents.formats.xml_units import Element, local_name
from llama_recipes_ext.documents.marking import Marked
from llama_recipes_ext.errors import XConstError

_SUGGESTIONS = ("alt-trans", "match")
Key = tuple[str, str, int]  # the file, the unit's id, and how many units had both before


def merged(file: XliffText, earlier: XliffText) -> bytes:
    """A unit with the same id and source is taken whole. One that the source file no longer has goes to the end."""
    if file.root.tag != earlier.root.tag:
        raise XConstError(f"{earlier.path} is another version of XLIFF than {file.path}. Write to another file.")
    by_file = len(_files(file)) > 1 or len(_files(earlier)) > 1
    units = dict(_keyed(file, by_file))
    last_units = {key[0]: unit for key, unit in units.items()}
    edits: list[Edit] = []
    for key, old in _keyed(earlier, by_file):
        if not any(part.is_translated for part in parts_of(old)):
            continue
        if key not in units:
            last = last_units.get(key[0])
            if last is None:
                raise XConstError(
                    f"{earlier.path} has translations of other files than {file.path}. Write to another file."
                )
            edits.append(file.following(last, _moved(old, earlier, last)))
        elif _sources(old) == _sources(units[key]) and not _is_better(units[key], old):
            edits.append(file.replacing(units[key], _moved(old, earlier, units[key])))
    return file.encoded(edits)


def _files(file: XliffText) -> list[Element]:
    return list(file.root.iter("{*}file"))


def _keyed(file: XliffText, by_file: bool) -> Iterator[tuple[Key, Element]]:
    seen: Counter[tuple[str, str]] = Counter()
    for unit in file.units:
        owner = next(unit.iterancestors("{*}file"), file.root)
        name = (owner.get("original") or owner.get("id") or "" if by_file else "", unit.get("id") or _sources(unit))
        yield (*name, seen[name]), unit
        seen[name] += 1


def _sources(unit: Element) -> str:
    """However a tool has segmented and wrapped them."""
    sources = [each for each in unit.iter("{*}source") if local_name(each.getparent()) not in _SUGGESTIONS]
    return "".join(Marked.of(piece for each in pieces_of(sources) for piece in each).text.split())


def _is_better(unit: Element, old: Element) -> bool:
    is_finished = all(part.is_translated and not part.is_machine_output for part in parts_of(unit))
    return is_finished and all(part.is_machine_output for part in parts_of(old))


def _moved(old: Element, earlier: XliffText, beside: Element) -> str:
    start = with_attributes(earlier.start_tag(old), declarations(old, beside.getparent()))
    return start + earlier.content(old) + earlier.end_tag(old)
