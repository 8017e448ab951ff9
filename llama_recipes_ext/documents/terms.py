"""Required terms: which of a glossary's a source has, and whether a translation uses them."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import regex

from llama_recipes_ext.documents.codes import text_and_codes
from llama_recipes_ext.documents.inline import masked, set_apart

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_UNIT = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|[^\w\s-]")  # a word, a character or a sign
# What inflection replaces in many languages. It only adds to other words.
_ENDING = regex.compile(r"(?<=\w{4})(?:[aei]r|en|ть|[aeiouyáéíóúýěàèаеёиоуыэюяіїєйь]{1,2})$")
_ADDED_LETTERS = 4
_SHORTEST_IN_A_COMPOUND = 4
_ENGLISH_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("ed", ""), ("ed", "e"), ("ing", ""), ("ing", "e"))
_OTHER_ENDINGS = ("s", "es", "n", "x", "ом", "ов", "ам", "ах", "ами")


@dataclass(frozen=True)
class Term:
    source: str
    # Any of them will do; the first is preferred. One that equals the source is not translated.
    targets: tuple[str, ...]

    @property
    def forms(self) -> list[str]:
        """The spellings that a search tries."""
        capitalised = [target[0].upper() + target[1:] for target in self.targets if target != self.source]
        return list(dict.fromkeys([*self.targets, *capitalised]))

    def is_used_in(self, translation: str) -> bool:
        return self._pattern.search(translation) is not None

    def put_into(self, source: str, plurals: bool) -> str:
        """A model tends to copy a word that is already in the target language. Text with an address is left.

        A plural is left too, or with `plurals` keeps an s. As a bare term it would be translated in the singular.
        """
        ending = "(?:e?(s))?" if plurals else "()"
        written = regex.compile(rf"(?<!\w){regex.escape(self.source)}{ending}(?!\w)", regex.IGNORECASE)
        parts = list(text_and_codes(source))
        parts[::2] = [
            written.sub(lambda found: self.targets[0] + (found[1] or ""), part) if part == masked(part) else part
            for part in parts[::2]
        ]
        return "".join(parts)

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        return regex.compile(
            "|".join(_as_it_is(each) if each == self.source else _inflected(each) for each in self.targets)
        )


class Glossary:
    def __init__(self, terms: Iterable[Term], language: str) -> None:
        """`language` is that of the sources."""
        self._is_english = language.partition("_")[0] == "en"
        self._terms: dict[tuple[str, ...], list[Term]] = {}
        for term in map(_composed, terms):
            self._terms.setdefault(tuple(map(self._key, _UNIT.findall(term.source))), []).append(term)
        self._starts = {key[:end] for key in self._terms for end in range(1, len(key) + 1)}

    def terms_in(self, text: str) -> tuple[Term, ...]:
        """Outside codes and addresses. Of two that overlap, the first or the longer counts."""
        return tuple(dict.fromkeys(term for term, _, _ in self.places_in(text)))

    def places_in(self, text: str) -> Iterator[tuple[Term, int, int]]:
        units, first = list(_UNIT.finditer(set_apart(text))) if self._terms else [], 0
        while first < len(units):
            term, last = [(None, first), *self._matches(text, units, first)][-1]
            if term:
                yield term, units[first].start(), units[last].end()
            first = last + 1

    def _matches(self, text: str, units: list[regex.Match[str]], first: int) -> Iterator[tuple[Term, int]]:
        """The terms that start at this unit, with their last units, the best last."""
        keys: list[tuple[str, ...]] = [()]
        for last in range(first, len(units)):
            longer = ((*key, base) for key in keys for base in self._bases(units[last][0]))
            keys = [key for key in longer if key in self._starts]
            if not keys:
                return
            written = text[units[first].start() : units[last].end()]
            terms = [term for key in keys for term in self._terms.get(key, ()) if _suits_case(term, written)]
            if terms:
                yield next((term for term in terms if written.startswith(term.source)), terms[0]), last

    def _key(self, unit: str) -> str:
        return unit.casefold() if self._is_english else _stem(unit.casefold())

    def _bases(self, unit: str) -> list[str]:
        """The keys of the words that it may be a form of, its own first."""
        word = unit.casefold()
        endings = _ENGLISH_ENDINGS if self._is_english else [(ending, "") for ending in _OTHER_ENDINGS]
        bases = [word.removesuffix(ending) + lost for ending, lost in endings if word.endswith(ending)]
        return [self._key(word), *(self._key(base) for base in bases if len(base) > 2)]


def words_in(text: str) -> list[str]:
    """In lower case. In a script without spaces, each character is one."""
    return [unit for unit in _UNIT.findall(text.casefold()) if unit.isalnum()]


def _composed(term: Term) -> Term:
    source, *targets = (" ".join(unicodedata.normalize("NFC", text).split()) for text in (term.source, *term.targets))
    return Term(source, tuple(targets))


def _suits_case(term: Term, written: str) -> bool:
    """The product Word is not any word, and IT is not it."""
    is_a_name = term.source.isupper() or (term.source in term.targets and not term.source.islower())
    return written.startswith(term.source) or not is_a_name


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _as_it_is(target: str) -> str:
    return f"(?i:{regex.escape(target)})" if target.islower() else regex.escape(target)


@lru_cache(maxsize=2**12)
def _inflected(target: str) -> str:
    words = regex.split(r"[\s-]+", target.lower())
    ending = rf"\w{{0,{_ADDED_LETTERS}}}"
    if len(words) > 1:
        return "(?i:" + rf"{ending}[\s-]*".join(regex.escape(_stem(word)) for word in words) + ")"
    (word,) = words
    if _IS_UNSPACED.search(word):
        return f"(?i:{regex.escape(word)})"
    if len(word) < _SHORTEST_IN_A_COMPOUND:
        return rf"(?i:(?<!\w){regex.escape(word)}\w{{0,2}}(?!\w))"
    # German and Dutch participles start with ge-.
    return rf"(?i:{regex.escape(word)}|(?<!\w)(?:ge)?{regex.escape(_stem(word))}(?=\w){ending}(?!\w))"
