"""Required terms."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    source: str
    targets: tuple[
        str, ...
    ]  # any of them will do; the first is preferred. One that equals the source is not translated
