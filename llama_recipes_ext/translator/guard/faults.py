"""What is plainly wrong with a translation, as far as can be told without a reference."""

import re
from typing import Literal

from llama_recipes_ext.documents.inline import is_copy, letters_and_digits
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.languages.scripts import in_wrong_script
from llama_recipes_ext.translator.guard.carried import addresses_differ, numbers_differ
from llama_recipes_ext.translator.guard.completeness import is_partly_copied, without_quotations, wrong_length
from llama_recipes_ext.translator.guard.lengths import Ratio
from llama_recipes_ext.translator.guard.words import is_name, is_one_word, words

Fault = Literal[
    "empty",
    "copy",
    "off-target",
    "loop",
    "cut",
    "omission",
    "runaway",
    "partial",
    "numbers",
    "address",
    "unknown",
    "markup",
    "terms",
    "unfit",
    "refused",
]
WARNINGS: dict[Fault, str] = {
    "empty": "the translation is empty",
    "copy": "the translation is a copy of the source",
    "off-target": "the translation does not seem to be in {language}",
    "loop": "the translation repeats itself",
    "cut": "the translation was cut at its token budget (see --max_new_tokens)",
    "omission": "the translation is too short, and seems to leave something out",
    "runaway": "the translation is too long, and seems to add something",
    "partial": "part of the translation does not seem to be in {language}",
    "numbers": "the translation's numbers differ from the source's",
    "address": "the translation's URLs or e-mail addresses differ from the source's",
    "unknown": "the model's vocabulary lacks characters of the source or the translation, and they were dropped",
    "markup": "no translation kept the source's tags and placeholders",
    "unfit": "the translation does not fit this place in the file",
    "refused": "the server refused to translate it",
    "terms": "the translation lacks required terms: {terms}",
}
_REPEATED = re.compile(r"(.{2,200}?)\1{2,}", re.DOTALL)
_SHORTEST_LOOP = 24  # characters; "ha ha ha" is not one
_FEWEST_BYTES = 10  # of words; a language can't be told from less
_SHORT = 30  # characters or bytes. fastText is surest of itself where it has the least to go on
_MOST_ODDS, _SHORT_ODDS, _HALF_ODDS = 30, 8, 200
_ANY_RATIO = Ratio()


def fault(
    source: str, output: str, language: str, check: LanguageIdentifier | None, ratio: Ratio = _ANY_RATIO
) -> Fault | None:
    """None for a sound translation into `language`. `ratio` is what to expect of its length."""
    if letters_and_digits(source) and _is_stub(source, output):
        return "empty"
    if not letters_and_digits(source + output):
        return None
    if is_copy(source, output):
        return None if is_name(source) or is_one_word(source) else "copy"
    if check and (telling := telling_words(source, output)) and _is_off_target(telling, language, check):
        return "off-target"
    loop = _longest_loop(output)
    if loop >= _SHORTEST_LOOP and loop >= 3 * _longest_loop(source):
        return "loop"
    if is_partly_copied(source, output) or (check and _is_half_off_target(source, output, language, check)):
        return "partial"
    if length_fault := wrong_length(source, output, language, ratio):
        return length_fault
    if addresses_differ(source, output):
        return "address"
    return "numbers" if numbers_differ(source, output) else None


def telling_words(source: str, output: str) -> str:
    """Those that show the output's language, if there are enough. Names that were carried over do not."""
    if is_name(source) and is_name(output):
        return ""
    telling = " ".join(word for word in words(output) if word == word.lower() or word.strip(",.") not in source)
    return telling if len(telling.encode()) >= _FEWEST_BYTES else ""


def _is_stub(source: str, output: str) -> bool:
    is_long = len(" ".join(words(source))) >= _SHORT
    return len(letters_and_digits(output).encode()) < (_FEWEST_BYTES if is_long else 1)


def _is_off_target(text: str, language: str, check: LanguageIdentifier) -> bool:
    # A model of a few languages answers at random for a script that it has never seen.
    if check.knows_script(language) and in_wrong_script(text, language):
        return True
    odds = min(check.rivals, _MOST_ODDS)  # the more languages, the likelier that one wins by accident
    odds *= _SHORT_ODDS if len(text.encode()) < _SHORT else 1
    return check.rivals_to(odds, [text], language)[0] is not None


def _is_half_off_target(source: str, output: str, language: str, check: LanguageIdentifier) -> bool:
    ordinary = [word for word in telling_words(source, without_quotations(output)).split() if word == word.lower()]
    halves = (" ".join(half) for half in (ordinary[: len(ordinary) // 2], ordinary[len(ordinary) // 2 :]))
    return any(check.rivals_to(_HALF_ODDS, [half for half in halves if len(half) >= _SHORT], language))


def _longest_loop(text: str) -> int:
    return max((len(match[0]) for match in _REPEATED.finditer(text)), default=0)
