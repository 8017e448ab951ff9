"""Where the text of each cue lies. The libraries rewrite numbers, timings and blank lines, so they serve in tests."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from llama_recipes_ext.documents.formats.prose.splicing import File, Span

LONGEST_CUE = 4000  # characters
_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[,.:](\d{1,4}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?!\S)")
_MEANT_AS_TIMING = re.compile(r"\s*-?\d+:\d[\d:,. ]*+[-–—]+ ?>\s*-?\d+:\d")
_NUMBER = re.compile(r"\s*\ufeff?\d+\s*")
_SIGNATURE = re.compile(r"\s*WEBVTT(?!\S)")


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: Span


def is_webvtt(file: File) -> bool:
    return bool(_SIGNATURE.match(file.text))


def cues_of(file: File) -> Iterator[Cue]:
    lines = [file.text[slice(*file.line(index))] for index in range(len(file.line_starts))]
    is_vtt = is_webvtt(file)
    timed = list(_timings(file, lines, is_vtt))
    stops = [index for index, _ in timed[1:]] + [len(lines)]
    if not is_vtt:
        _check_beginning(file, lines[: timed[0][0] if timed else None])
    for (index, timing), stop in zip(timed, stops, strict=False):
        own = lines[index + 1 : stop]
        if stop < len(lines) and _ends_with_a_name(own, is_vtt):
            own.pop()
        # In SRT, players show what follows a stray blank line.
        if count := own.index("") if is_vtt and "" in own else len(own):
            text = Span(file.line(index + 1).start, file.line(index + count).end)
            if text.end - text.start > LONGEST_CUE:
                raise file.error(text.start, f"this cue is longer than the limit of {LONGEST_CUE:,} characters.")
            yield Cue(_seconds(*timing.groups("0")[:4]), _seconds(*timing.groups("0")[4:]), text)


def _timings(file: File, lines: list[str], is_vtt: bool) -> Iterator[tuple[int, re.Match[str]]]:
    for index, line in enumerate(lines):
        if timing := _TIMING.match(line):
            yield index, timing
        elif _MEANT_AS_TIMING.match(line):
            example = "00:01:02.500 --> 00:01:04.000"
            cause = f"this is no timing. Write it as in {example if is_vtt else example.replace('.', ',')}."
            raise file.error(file.line(index).start, cause)


def _check_beginning(file: File, lines: list[str]) -> None:
    for index, line in enumerate(lines):
        if line.strip() and not _NUMBER.fullmatch(line):
            cause = "subtitles begin with a cue's number and timing (SRT), or with WEBVTT."
            raise file.error(file.line(index).start, cause)


def _ends_with_a_name(lines: list[str], is_vtt: bool) -> bool:
    """That of the next cue, which may lack its empty line."""
    is_set_apart = is_vtt and len(lines) > 2 and lines[-2].isspace()
    return is_set_apart or bool(lines and _NUMBER.fullmatch(lines[-1]))


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")
