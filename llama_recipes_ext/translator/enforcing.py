"""Getting each translation to have its source's codes and its required terms, from any backend."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from llama_recipes_ext.documents.codes import CODE
from llama_recipes_ext.documents.skeleton import Skeleton
from llama_recipes_ext.translator.requests import Answer, Request, Translation

_RANKS = {"terms": 1, "markup": 2}


def enforcing(answer: Answer, constrains: bool) -> Answer:
    """`constrains` says whether the backend's search obeys a request's demands. Any other is only checked."""
    return partial(_enforced, answer, constrains)


def _enforced(answer: Answer, constrains: bool, requests: Sequence[Request]) -> Iterator[tuple[int, Translation]]:
    # Most text has no codes, and takes the plain search unless it comes back with one.
    firsts = [
        _constrained(each) if constrains and (each.terms or CODE.search(each.text)) else each for each in requests
    ]
    failed: dict[int, Translation] = {}
    for index, translation in answer(firsts):
        best = _best(requests[index], _beams(translation))
        if best.fault in _RANKS:
            failed[index] = best
        else:
            yield index, best
    retries = {
        index: (_constrained(requests[index]), {}) if constrains else _restyled(requests[index]) for index in failed
    }
    indices = [index for index, (again, _) in retries.items() if again != firsts[index]]
    for place, translation in answer([retries[index][0] for index in indices]) if indices else ():
        index = indices[place]
        beams = (replace(beam, text=_exchanged(beam.text, retries[index][1])) for beam in _beams(translation))
        failed[index] = min(failed[index], _best(requests[index], beams), key=_rank)
    yield from failed.items()


def _beams(translation: Translation) -> list[Translation]:
    return [replace(translation, runners_up=()), *translation.runners_up]


def _best(request: Request, beams: Iterable[Translation]) -> Translation:
    """The first that obeys, with the others that do as its runners-up."""
    skeleton = Skeleton(request.text, request.barred)
    best, *others = sorted((_judged(request, skeleton, beam) for beam in beams), key=_rank)
    return replace(best, runners_up=tuple(beam for beam in others if not _rank(beam)))


def _judged(request: Request, skeleton: Skeleton, beam: Translation) -> Translation:
    if beam.fault == "refused":
        return beam
    if not skeleton.accepts(beam.text):
        return replace(beam, fault="markup")
    return beam if all(term.is_used_in(beam.text) for term in request.terms) else replace(beam, fault="terms")


def _rank(translation: Translation) -> int:
    return _RANKS.get(translation.fault or "", 0)


def _constrained(request: Request) -> Request:
    return replace(request, constrained=True, hinted=bool(request.terms))


def _restyled(request: Request) -> tuple[Request, dict[str, str]]:
    """Another way to ask, since the same question would get the same answer. Also what its codes stand for."""
    plain = {code: f"[X{number}X]" for number, code in enumerate(dict.fromkeys(CODE.findall(request.text)), 1)}
    again = replace(request, text=_exchanged(request.text, plain), hinted=bool(request.terms))
    return again, {shown: code for code, shown in plain.items()}


def _exchanged(text: str, codes: dict[str, str]) -> str:
    return CODE.sub(lambda code: codes.get(code[0], code[0]), text)
