"""A catalogue's header, set for the target language."""

import re
from pathlib import Path

from llama_recipes_ext.documents.formats.po.entries import Catalogue, Entry
from llama_recipes_ext.documents.formats.po.plurals import PluralRule
from llama_recipes_ext.documents.formats.target_language import holds_other_language, is_language, is_other_language

_UTF_8 = re.compile(r"charset=utf-8\b", re.IGNORECASE)


def clear_other_language(catalogue: Catalogue, path: Path, tgt: str) -> None:
    """Another language's catalogue serves as a template if it is empty, or only repeats its source texts."""
    stated = catalogue.header.get("language", "")
    if not is_other_language(stated, tgt):
        return
    for entry in catalogue.messages():
        repeats = ("", entry.text("msgid"), entry.text("msgid_plural"))
        if any(each.text not in repeats for each in entry.translations.values()):
            raise holds_other_language(path, stated, tgt)
        if entry.is_translated and not entry.is_obsolete:
            entry.set_translations({keyword: catalogue.new_field(keyword, "") for keyword in entry.translations})


def set_header(catalogue: Catalogue, tgt: str) -> PluralRule:
    """The catalogue's own plural rule stays if it was written for the target."""
    header = catalogue.header
    is_for_target = is_language(header.get("language", ""), tgt)
    is_in_use = any(entry.is_plural and entry.is_translated for entry in catalogue.messages() if not entry.is_obsolete)
    rule = PluralRule.parse(header.get("plural-forms", "")) if is_for_target or is_in_use else None
    changes = {} if is_for_target else {"Language": tgt.replace("-", "_")}
    if not _UTF_8.search(header.get("content-type", "")):
        changes["Content-Type"] = "text/plain; charset=UTF-8"
    if rule is None:
        rule = PluralRule.of(tgt)
        changes["Plural-Forms"] = rule.text
    if changes:
        _change(catalogue, changes)
    return rule


def _change(catalogue: Catalogue, changes: dict[str, str]) -> None:
    entry = catalogue.header_entry or _new_header(catalogue)
    lines = list(filter(None, entry.text("msgstr").split("\n")))
    for name, value in changes.items():
        places = (place for place, line in enumerate(lines) if line.partition(":")[0].strip().lower() == name.lower())
        place = next(places, len(lines))
        lines[place : place + 1] = [f"{name}: {value}"]
    entry.set_translations(
        {"msgstr": catalogue.new_field("msgstr", "".join(f"{line}\n" for line in lines), wrap=False)}
    )


def _new_header(catalogue: Catalogue) -> Entry:
    entry = Entry(0, [], {"msgid": catalogue.new_field("msgid", "")})
    if catalogue.entries:
        catalogue.entries[0].lead.insert(0, catalogue.newline)
    catalogue.entries.insert(0, entry)
    return entry
