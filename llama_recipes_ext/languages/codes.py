"""What a language is: one canonical code for all of its spellings, an English name and a script."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from langcodes import Language, LanguageTagError

from llama_recipes_ext.errors import XConstError

# FLORES lists these beside Akan and Persian, into which langcodes would fold them.
_KEPT_APART = {"tw": "tw", "twi": "tw", "prs": "prs", "dari": "prs"}
# Country codes that people write for a language, and that no language has as its own.
_COUNTRIES = {"cn": "zh", "cz": "cs", "dk": "da", "gr": "el", "jp": "ja", "ua": "uk"}
_NAMES = {"zh_Hant": "Traditional Chinese", "prs": "Dari"}
# CLDR has no script for these and would answer Latin.
_SCRIPTS = dict.fromkeys(["acm", "acq", "ajp", "azb", "pbt", "prs"], "Arab")
_SAME_SCRIPT = {("ko", "Hang"), ("zh", "Hani")}
_NOT_LANGUAGES = re.compile(r"und|mul|mis|zxx|q[a-t][a-z]")
_TAG = re.compile(r"[a-z]{2,3}([-_][a-z]{4})?([-_]([a-z]{2}|\d{3}))?([-_][a-z\d]{4,8})?", re.IGNORECASE)
_LOCALE = re.compile(
    r"(?P<language>[a-z]{2,3})(?P<rest>[\w-]*)(\.(utf|iso|koi|cp|euc)[\w-]*)?(@(?P<modifier>\w+))?", re.I
)
_MODIFIER_SCRIPTS = {"latin": "Latn", "latn": "Latn", "ijekavianlatin": "Latn", "cyrillic": "Cyrl", "cyrl": "Cyrl"}
_OLDER_TAGS = {"zh-chs": "zh-Hans", "zh_chs": "zh-Hans", "zh-cht": "zh-Hant", "zh_cht": "zh-Hant"}
# Only these write differently by region. Elsewhere CLDR's guess for a region is not to be trusted.
_SCRIPT_BY_REGION = ("zh", "yue", "sr", "pa")
_REGION = re.compile(r"_([A-Z]{2}|\d{3})$")
_QUALIFIED = re.compile(r"([^(]+)\(([^()]+)\)")


def parse_language(text: str) -> str:
    """The canonical code of `de`, `DEU`, `deu_Latn`, `de-DE`, `German` or `Deutsch`.

    Regions are dropped. A script stays only when it is not the language's usual one: `zh_Hant`, `sr_Latn`.
    """
    code = find_language(text)
    if code is None:
        raise XConstError(f"{text!r} is not a language. Give a code or a name, such as de, deu_Latn or German.")
    return code


@lru_cache(maxsize=4096)
def find_language(text: str) -> str | None:
    """`parse_language`, with None for text that names no language."""
    language = _as_written(text)
    if language is None or not language.language or _NOT_LANGUAGES.fullmatch(language.language):
        return None
    base = _KEPT_APART.get(re.split("[-_]", text.strip().lower())[0]) or _KEPT_APART.get(language.language)
    base = base or str(Language.get(language.language).prefer_macrolanguage().language)
    script = language.script or (language.maximize().script if language.territory else None)
    if script in (None, language_script(base)) or (base, script) in _SAME_SCRIPT:
        return base
    return f"{base}_{script}" if language.script or base in _SCRIPT_BY_REGION else base


def parse_regional(text: str) -> str:
    """`parse_language` with the region kept: `pt_BR`, `es_419`, `zh_Hant_HK`. English is one language everywhere."""
    return find_regional(text) or parse_language(text)


@lru_cache(maxsize=4096)
def find_regional(text: str) -> str | None:
    code = find_language(text)
    return f"{code}_{region}" if code not in (None, "en") and (region := region_in(text)) else code


@lru_cache(maxsize=4096)
def without_region(code: str) -> str:
    return _REGION.sub("", code)


def has_region(code: str) -> bool:
    return without_region(code) != code


def same_language(code: str, other: str) -> bool:
    return without_region(code) == without_region(other)


def language_tag(text: str) -> str:
    """The BCP 47 tag of what the user wrote, for a document's header: `pt-BR`, `en-GB`, `de`, `zh-Hant`, `zh-TW`."""
    base, _, unusual_script = parse_language(text).partition("_")
    written = _as_written(text) or Language.make()
    script = written.script if base in _SCRIPT_BY_REGION else unusual_script
    return "-".join(filter(None, [base, script, region_in(text)]))


@cache
def is_widely_written(code: str) -> bool:
    """False for the thousands of small languages whose codes and names are also words, like `key` and `Label`."""
    base = code.partition("_")[0]
    return len(base) == 2 or base in _SCRIPTS or Language.make(language=base).speaking_population() >= 400_000


@cache
def language_name(code: str) -> str:
    """The English name that prompts use."""
    base, _, script = code.partition("_")
    if code in _NAMES:
        return _NAMES[code]
    if region := _REGION.search(code):
        return f"{language_name(without_region(code))} ({Language.make(territory=region[1]).territory_name()})"
    if script:
        return f"{language_name(base)} ({Language.make(script=script).script_name()})"
    return Language.make(language=base).language_name()


def is_english_name(word: str) -> bool:
    """A quick test, for every row of a glossary."""
    return word.casefold() in _names("en", "language")


@cache
def language_script(code: str) -> str:
    """The ISO 15924 code of the script: `Latn`, `Cyrl`, `Hans`, `Jpan`."""
    base, _, script = without_region(code).partition("_")
    return script or _SCRIPTS.get(base) or str(Language.make(language=base).maximize().script)


@dataclass(frozen=True, order=True, slots=True)
class Direction:
    """From one canonical language code into another."""

    src: str
    tgt: str

    def __str__(self) -> str:
        return f"{self.src}-{self.tgt}"

    @property
    def has_english(self) -> bool:
        return same_language(self.src, "en") or same_language(self.tgt, "en")

    def reversed(self) -> "Direction":
        return Direction(self.tgt, self.src)

    def without_regions(self) -> "Direction":
        return Direction(without_region(self.src), without_region(self.tgt))

    @classmethod
    def parse(cls, text: str) -> "Direction":
        """Read `de-en`, `deu_Latn-eng_Latn`, `pt-BR-en-US` or `German-English`. Regions are kept."""
        cuts = [cut for pattern in ("-", "_|2") for cut in re.finditer(pattern, text[:130])]
        # Tags hold hyphens of their own, so `pt-BR-en` is cut where both halves are written as tags should be.
        cuts.sort(key=lambda cut: _miscased(text[: cut.start()]) + _miscased(text[cut.end() :]))
        for cut in cuts:
            src, tgt = find_regional(text[: cut.start()]), find_regional(text[cut.end() :])
            if src and tgt and not same_language(src, tgt):
                return cls(src, tgt)
        raise XConstError(f"{text!r} is not a direction. Give two different languages, such as de-en.")


def _miscased(tag: str) -> int:
    first, *rest = re.split("[-_]", tag)
    return first.isupper() + sum(part.islower() for part in rest)


def _as_written(text: str) -> Language | None:
    text = " ".join(text.split())
    if len(text) > 64:
        return None
    return _from_tag(_COUNTRIES.get(text.lower(), text)) or _from_name(text)


def region_in(text: str) -> str | None:
    written = _as_written(text)
    # langcodes takes Dari for Persian of Afghanistan.
    return written.territory if written and find_language(text) != "prs" else None


def _standard_spelling(tag: str) -> str:
    """Of a POSIX locale, `sr_RS.UTF-8@latin`, and of .NET's older `zh-CHS`."""
    locale = _LOCALE.fullmatch(_OLDER_TAGS.get(tag.lower(), tag))
    if not locale:
        return tag
    script = _MODIFIER_SCRIPTS.get((locale["modifier"] or "").lower())
    return locale["language"] + (f"-{script}" if script else "") + locale["rest"]


def _from_tag(text: str) -> Language | None:
    text = _standard_spelling(text)
    if not _TAG.fullmatch(text):
        return None
    try:
        language = Language.get(text)
    except LanguageTagError:
        return None
    return language if language.is_valid() else None


def _from_name(text: str) -> Language | None:
    if code := _lookup("language", text):
        return Language.get(code)
    qualified = _QUALIFIED.fullmatch(text)
    language = qualified and (_from_name(qualified[1].strip()) or _from_tag(qualified[1].strip()))
    if not qualified or not language:
        return None
    # "Serbian (Latin)", "Chinese (Taiwan)", "English (US)", "German (de-DE)"
    for part in qualified[2].split(","):
        if script := _lookup("script", part):
            return language.update_dict({"script": script})
        if (tag := _from_tag(part)) and tag.language == language.language:
            return tag
        if territory := _lookup("territory", part) or (part if re.fullmatch("[A-Z]{2}", part) else None):
            return language.update_dict({"territory": territory})
    return None


def _lookup(category: str, name: str) -> str | None:
    """An exact match. `langcodes.find` also takes prefixes, and would read "English comment" as English."""
    from language_data.names import normalize_name

    key = normalize_name(name)
    if category == "language" and key.isascii() and len(key) < 4:
        return None  # a mistyped code, more likely than the name of a small language
    tries = (_names(written_in, category) for written_in in ("en", "und"))
    return next((trie[key][0].decode() for trie in tries if key in trie), None)


@cache
def _names(written_in: str, category: str) -> Any:
    from language_data.names import load_trie
    from language_data.util import data_filename

    return load_trie(data_filename(f"trie/{written_in}/name_to_{category}.marisa"))


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))
