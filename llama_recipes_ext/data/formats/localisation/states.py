"""Whether an XLIFF segment is finished, by the standard's states and by those that translation tools use instead."""

from llama_recipes_ext.data.reading.rows import NEEDS_REVIEW, UNTRANSLATED
from llama_recipes_ext.documents.formats.xliff.statements import PHRASE
from llama_recipes_ext.documents.formats.xliff.units import NOT_BEGUN, Part
from llama_recipes_ext.documents.formats.xml_units import Element

_TRADOS = "{http://sdl.com/FileTypes/SdlXliff/1.0}"
_MEMOQ = "{MQXliff}"

_SUGGESTIONS = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt")
_FINISHED = ("translated", "signed-off", "final")
_TRADOS_FINISHED = ("Translated", "ApprovedTranslation", "ApprovedSignOff")
_MEMOQ_FINISHED = ("ManuallyConfirmed", "Reviewer1Confirmed", "Reviewer2Confirmed", "Proofread")


def why_unfit(unit: Element, part: Part) -> str:
    """Nothing for a finished one."""
    own = _by_the_tool(unit, part.mark)
    if own is not None:
        return own
    return "" if unit.get("approved") == "yes" else _by_the_standard(part)


def _by_the_standard(part: Part) -> str:
    if part.state in NOT_BEGUN:
        return UNTRANSLATED
    suggested = part.attributes.get("state-qualifier") in _SUGGESTIONS and part.state not in _FINISHED
    return NEEDS_REVIEW if suggested or part.state.startswith("needs-") or part.is_machine_output else ""


def _by_the_tool(unit: Element, segment_id: str | None) -> str | None:
    """None if no tool has given the segment a state."""
    if status := unit.get(f"{_MEMOQ}status"):
        return _verdict(status in _MEMOQ_FINISHED, begun=status != "NotStarted")
    if step := unit.get(f"{PHRASE}confirmed"):  # the workflow step at which it was confirmed
        return _verdict(step not in ("0", "false"), begun=True)
    segments = list(unit.iter(f"{_TRADOS}seg"))
    # The halves of a segment that was split are `1 a` and `1 b`, with the space escaped in the text's marks.
    wanted = (segment_id or "").replace("_x0020_", " ")
    own = [each for each in segments if each.get("id", "").replace("_x0020_", " ") == wanted] or segments
    if not own:
        return None
    levels = [segment.get("conf") for segment in own]
    return _verdict(all(level in _TRADOS_FINISHED for level in levels), begun=any(levels))


def _verdict(finished: bool, begun: bool) -> str:
    if finished:
        return ""
    return NEEDS_REVIEW if begun else UNTRANSLATED
