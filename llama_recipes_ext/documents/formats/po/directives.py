"""What an entry's format flags make of its text. A translation with other directives would crash the program."""

import re
from functools import lru_cache

from llama_recipes_ext.documents.messages.phrase import Dialect, with_safe_apostrophes

_PRINTF = r"%(?:\([^()]*+\)|<\w++>|\d++\$)?[-+ #0'I]*+[\d*$]*+(?:\.[\d*$]*+)?[hlLqjzt]*+[\s\S]?"
_NUMBERED = r"%L?(?:\d\d?|n)"
_BRACES = r"\{\{|\}\}|\{[^{}]*+\}|[{}]"
_TILDE = r"~[\d,:@]*+[\s\S]?"
_DIRECTIVES = {
    **dict.fromkeys(["python-brace", "perl-brace", "csharp", "java", "rust", "c++"], _BRACES),
    **dict.fromkeys(["qt", "qt-plural", "kde", "kde-kuit"], _NUMBERED),
    **dict.fromkeys(["lisp", "scheme"], _TILDE),
    "boost": rf"%\d++%|{_PRINTF}",
    "sh": r"\$\{?\w*+\}?",
}


@lru_cache(maxsize=256)
def dialect_of(flags: tuple[str, ...]) -> Dialect:
    formats = [flag.removesuffix("-format").removeprefix("possible-") for flag in flags if flag.endswith("-format")]
    kept = tuple(_DIRECTIVES.get(name, _PRINTF) for name in formats if not name.startswith("no-"))
    if "java" in formats:
        return Dialect(kept=kept, escape=_with_doubled_apostrophes)
    return Dialect(kept=kept) if kept else Dialect(escape=with_safe_apostrophes)


def _with_doubled_apostrophes(source: str, translation: str) -> str:
    """In Java a single one starts a quotation, which stays if the source has one."""
    return translation if re.search(r"(?<!')'[{}]", source) else re.sub("''?", "''", translation)
