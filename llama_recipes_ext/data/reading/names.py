"""Languages in file names and column headers, where most words are not languages."""

import re
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from llama_recipes_ext.documents.lines import plain_name
from llama_recipes_ext.languages.codes import (
    Direction,
    find_regional,
    has_region,
    is_english_name,
    is_widely_written,
    language_name,
    same_language,
)

# Codes or names of real languages that mean something else here.
_WORDS = re.compile(
    r"src|tgt|trg|ref|key|new|min|max|man|bin|raw|mix|all|doc|sub|tag|top|sum|bar|ban|bug|gan|mad|mag|men|sat|sun|tem"
    r"|war|sid|tsv|csv|txt|dev|val|tok|bpe|log|male|lang|meta|mode|test|none|root|bench|base|mono|may",
    re.IGNORECASE,
)
_FILLER = r"(?:text|sentence|segment|string|source|target|translation|original|src|tgt|trg|lang|language)"
_DECORATED = re.compile(
    rf"(?:{_FILLER}[\s_.:-]+)*[(\[]?(?P<core>.+?)[)\]]?(?:[\s_.:-]+\(?{_FILLER}\)?)*:?", re.IGNORECASE
)
# A word with its script and region: de, pt-BR, zho_Hant, sr-Latn-RS, German.
_WORD = re.compile(
    r"(?i:pt[-_](?:br|pt)|es[-_](?:mx|419)|zh[-_](?:cn|tw|hk|hans|hant)|en[-_](?:us|gb))(?![a-z])"
    r"|[a-z]{2,3}(?:[-_][A-Z][a-z]{3})?(?:[-_][A-Z]{2})?(?![^\W\d_])|[^\W\d_]+"
)


def likely_language(word: str) -> str | None:
    """The language that a word names, if that is the likely reason for the word to be there."""
    code = None if _WORDS.fullmatch(word) else find_regional(word)
    return code if code and (is_widely_written(code) or re.search(r"[-_][A-Z][a-z]{3}$", word)) else None


@lru_cache(maxsize=4096)
def header_language(header: str) -> tuple[str, str] | None:
    """The language of `de`, `German text`, `Source (de-DE)` or `sentence_deu_Latn`, and the word that gave it."""
    decorated = _DECORATED.fullmatch(header) if len(header) <= 64 else None
    for word in (header.rstrip(":"), decorated["core"]) if decorated else ():
        if code := likely_language(word):
            return code, word.lower()
    return None


@lru_cache(maxsize=4096)
def mentioned_language(header: str) -> str | None:
    """The one language that a header of a few words calls by its English name."""
    words = re.findall(r"[^\W\d_]+", header[:80])
    named = (word for word in words if len(words) <= 4 and is_english_name(word))
    codes = {code for word in named if (code := likely_language(word)) and language_name(code).lower() == word.lower()}
    return codes.pop() if len(codes) == 1 else None


def direction_in_name(path: Path) -> Direction | None:
    """The two languages in `news.de-en.tsv`, `eng_Latn-deu_Latn.txt`, `German to English.csv` or `de-en/a.json`."""
    return direction_in(Path(plain_name(path)).stem) or _whole_direction(path.absolute().parent.name)


def direction_in(name: str) -> Direction | None:
    name = re.sub(r"(?<=[a-zA-Z]{2})(?:[-_ ]to[-_ ]|2| - )(?=[a-zA-Z]{2})", "-", name)
    found: dict[str, set[Direction]] = {}
    for first, second in pairwise(_WORD.finditer(name)):
        src, tgt = likely_language(first[0]), likely_language(second[0])
        if src and tgt and not same_language(src, tgt):
            found.setdefault(name[first.end() : second.start()], set()).add(Direction(src, tgt))
    # In `my_en-de`, the hyphen shows that Burmese is not meant.
    best = next((found[joint] for joint in "-_." if joint in found), set())
    return best.pop() if len(best) == 1 else None


def _whole_direction(name: str) -> Direction | None:
    return direction_in(name) if len(_WORD.findall(name)) == 2 else None


def regions_in_name(path: Path) -> list[str]:
    """The codes with a region in `en-pt_BR.tsv`, `pt_BR/corpus.tsv` or `pt_BR/LC_MESSAGES/app.po`."""
    direction, folder = direction_in_name(path), folder_name(path)
    codes = [direction.src, direction.tgt] if direction else []
    codes += filter(None, [likely_language(folder)] if _WORD.fullmatch(folder) else [])
    return list(filter(has_region, codes))


def folder_name(path: Path) -> str:
    return next((parent.name for parent in path.absolute().parents[:2] if parent.name != "LC_MESSAGES"), "")


def split_language(path: Path) -> tuple[str, str] | None:
    """The language of a file that holds one, and a pattern that its translations' paths share.

    Knows `train.de`, `train.de.txt`, `train_de.txt`, `deu_Latn.dev`, `train.de-en.src` and `de/train.txt`.
    The languages `src` and `tgt` stand for sides that the name does not resolve.
    """
    folder, tokens = path.absolute().parent, plain_name(path).split(".")
    for index in reversed(range(len(tokens))):
        before, token = ".".join(tokens[:index]), tokens[index]
        is_last = all(later.lower() == "txt" for later in tokens[index + 1 :])
        if language := _side(token) or _token_language(token, before, is_last):
            return language, str(folder / ".".join([*tokens[:index], "*", *tokens[index + 1 :]]))
    ending = re.fullmatch(r"(.+?[-_ ])([a-z]{2,3}(?:[-_][A-Z][A-Za-z]{1,3})?|[^\W\d_]+)", tokens[0])
    if ending and (language := _side(ending[2]) or likely_language(ending[2])):
        return language, str(folder / ".".join([f"{ending[1]}*", *tokens[1:]]))
    language = _token_language(folder.name, "", is_last=False)
    return (language, str(folder.parent / "*" / ".".join(tokens))) if language else None


def _token_language(token: str, before: str, is_last: bool) -> str | None:
    if is_last and token.lower() in re.split(r"[.-]", before.lower()) and not _WORDS.fullmatch(token):
        return find_regional(token)  # `train.bzd-es.bzd` says it twice, so even a small language is meant
    return None if direction_in(token) else likely_language(token)


def _side(word: str) -> str | None:
    sides = {"src": "src", "source": "src", "tgt": "tgt", "trg": "tgt", "target": "tgt", "ref": "tgt"}
    return sides.get(word.lower())
