"""A catalogue's Plural-Forms, and which of an entry's two texts each form is translated from."""

import gettext
import re
from collections import Counter
from dataclasses import dataclass

from babel.messages.plurals import get_plural

from llama_recipes_ext.documents.codes import CODE, is_tag
from llama_recipes_ext.documents.formats.po.entries import Entry
from llama_recipes_ext.documents.messages.plurals import SAMPLE_COUNTS, locale_of

_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_SEVERAL = 3  # a count that takes the ordinary plural, also in languages with a dual
_NAMED = re.compile(r"%[(<{]|\$?\{[A-Za-z_]|\$[A-Za-z_]")


@dataclass(frozen=True)
class PluralRule:
    text: str
    count: int
    singular: int  # the form for 1. In Arabic it is msgstr[1]
    plural: int
    is_only_for_one: bool  # whether the singular form is. In Russian it is also for 21, and in French for 0

    @classmethod
    def parse(cls, text: str) -> "PluralRule | None":
        """None for a template's `nplurals=INTEGER`, and for a rule that does not work."""
        rule = _RULE.search(text)
        if not rule:
            return None
        try:
            forms = list(map(gettext.c2py(rule[2]), SAMPLE_COUNTS))
        except (ValueError, ZeroDivisionError):
            return None
        if not all(0 <= form < int(rule[1]) for form in forms):
            return None
        return cls(text, int(rule[1]), forms[1], forms[_SEVERAL], forms.count(forms[1]) == 1)

    @classmethod
    def of(cls, tag: str) -> "PluralRule":
        """A language that CLDR lacks counts as English does."""
        rule = cls.parse(get_plural(locale_of(tag) or "en").plural_forms)
        assert rule is not None
        return rule

    def sources(self, entry: Entry) -> dict[str, str]:
        """For each msgstr that the entry should have, the text to translate."""
        if not entry.is_plural:
            return {"msgstr": entry.text("msgid")}
        sources = {f"msgstr[{form}]": entry.text("msgid_plural") for form in range(self.count)}
        if self.singular != self.plural and self._singular_will_do(entry):
            sources[f"msgstr[{self.singular}]"] = entry.text("msgid")
        return sources

    def _singular_will_do(self, entry: Entry) -> bool:
        """msgfmt checks each form against msgid_plural, and lets only a rare form leave a placeholder out."""
        singular, plural = (_placeholders(entry.text(keyword)) for keyword in ("msgid", "msgid_plural"))
        lacking = set(plural).difference(singular)
        if lacking and not self.is_only_for_one:
            return False
        if not any(flag.endswith("-format") and not flag.startswith("no-") for flag in entry.flags):
            return True
        if Counter(singular) - Counter(plural):
            return False
        unnamed = [[code for code in codes if not _NAMED.match(code)] for codes in (singular, plural)]
        return unnamed[0] == unnamed[1] or (not singular and "python-format" not in entry.flags)


def _placeholders(text: str) -> list[str]:
    return [code for code in CODE.findall(text) if not is_tag(code) and code != "%%"]
