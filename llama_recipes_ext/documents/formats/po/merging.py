"""An earlier output's work carried into a new template, as msgmerge does it, without guessing at similar texts."""

import re

from llama_recipes_ext.documents.formats.po.entries import Catalogue, Entry, Field, is_comment

_OBSOLETE_MARK = re.compile(r"^\s*#~ ?")


def merge(catalogue: Catalogue, earlier: Catalogue) -> None:
    """Its header, translations and translators' comments stay. What the template no longer has becomes obsolete."""
    known = {entry.key: entry for entry in earlier.messages() if entry.is_obsolete}
    known |= {entry.key: entry for entry in earlier.messages() if not entry.is_obsolete}
    entries = [entry for entry in catalogue.entries if not (entry.is_obsolete and entry.key in known)]
    for entry in entries:
        if old := known.pop(entry.key, None):
            _take_over(entry, old, catalogue)
    if header := earlier.header_entry:
        entries = [header, *(entry for entry in entries if not entry.is_header)]
    catalogue.entries = entries + [_obsolete(old, catalogue.newline) for old in known.values() if old.is_translated]
    if earlier.entries and earlier.newline != catalogue.newline:
        _end_lines_with(earlier.newline, catalogue)


def _end_lines_with(newline: str, catalogue: Catalogue) -> None:
    catalogue.newline = newline
    leads = [entry.lead for entry in catalogue.entries]
    fields = [field.lines for entry in catalogue.entries for field in entry.fields.values()]
    for lines in (*leads, *fields, catalogue.end):
        lines[:] = [line.rstrip("\r\n") + newline for line in lines]


def _take_over(entry: Entry, old: Entry, catalogue: Catalogue) -> None:
    remarks = [line for line in old.lead if line.strip() and not is_comment(line, ".:,|~") and line not in entry.lead]
    place = next((place for place, line in enumerate(entry.lead) if line.strip()), len(entry.lead))
    entry.lead[place:place] = remarks
    is_fuzzy = "fuzzy" in old.flags
    if not old.is_translated or (is_fuzzy and entry.is_translated and "fuzzy" not in entry.flags):
        return
    translations = {keyword: _active(each) for keyword, each in old.translations.items()}
    if entry.is_plural != old.is_plural:
        keyword = "msgstr[0]" if entry.is_plural else "msgstr"
        translations = {keyword: catalogue.new_field(keyword, next(iter(translations.values())).text)}
    entry.set_translations(translations)
    entry.set_fuzzy(is_fuzzy or entry.text("msgid_plural") != old.text("msgid_plural"), catalogue.newline)
    if not any(is_comment(line, "|") for line in entry.lead):
        entry.lead += [line for line in old.lead if is_comment(line, "|")]


def _active(field: Field) -> Field:
    return Field(field.text, [_OBSOLETE_MARK.sub("", line) for line in field.lines])


def _obsolete(entry: Entry, newline: str) -> Entry:
    if not entry.is_obsolete:
        entry.lead = [newline, *(line for line in entry.lead if line.strip() and not is_comment(line, ".:|"))]
        for field in entry.fields.values():
            field.lines = [f"#~ {line}" for line in field.lines if line.strip()]
        entry.is_obsolete = True
    return entry
