"""What stands in a text but has no language: addresses, tags and placeholders."""

import re

from llama_recipes_ext.documents.codes import CODE

_UNTIL_A_SPACE = r"[^\s\u2e80-\uffef]"  # or until Chinese or Japanese goes on, without one
_ADDRESSES = [
    rf"(?:(?<![a-z])[a-z]{{2,8}}://|\bwww\.|\bmailto:|\b[a-z]:\\){_UNTIL_A_SPACE}+",  # URLs and Windows paths
    rf"(?<!{_UNTIL_A_SPACE}){_UNTIL_A_SPACE}{{1,64}}(?:@[\w-]+(?:\.\w+)+|\.(?:com|org|net)\b)",  # e-mail, domains
    r"\bv\d+(?:\.\d+)+",
]
_CODES = [f"(?-i:{CODE.pattern})", r"&\w+;|\\[nt]"]
_WITHOUT_LANGUAGE = re.compile("|".join([*_ADDRESSES, *_CODES]), re.IGNORECASE)
_ONLY_CODES = re.compile(rf"\s*+(?:(?:{'|'.join(_CODES)})\s*+)++", re.IGNORECASE)


def without_code(text: str) -> str:
    """With a space for each address, tag and placeholder."""
    return _WITHOUT_LANGUAGE.sub(" ", text)


def is_only_code(text: str) -> bool:
    return bool(_ONLY_CODES.fullmatch(text))


def masked(text: str) -> str:
    """Of the same length, with nothing left in those that could be taken for a sentence's end."""
    return _WITHOUT_LANGUAGE.sub(_mask, text)


def set_apart(text: str) -> str:
    """Of the same length, with a sign for each that is part of no word. A closing tag only separates words."""
    return _WITHOUT_LANGUAGE.sub(lambda code: ("" if code[0].startswith("</") else "\0").ljust(len(code[0])), text)


def _mask(found: re.Match[str]) -> str:
    code = found[0]
    if code.startswith("</"):  # it belongs to the sentence that has just ended
        return " " * len(code)
    own = code.rstrip(".!?")  # a full stop after a URL is the sentence's
    return "X" * len(own) + code[len(own) :]


def letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def is_copy(source: str, translation: str) -> bool:
    """Letter case, spacing and punctuation aside."""
    return letters_and_digits(source) == letters_and_digits(translation) != ""
