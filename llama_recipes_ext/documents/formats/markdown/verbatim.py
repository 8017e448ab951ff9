"""What stays as it is: hard breaks, and the syntax that GitHub and site generators add to CommonMark."""

import re

from llama_recipes_ext.documents.formats.prose.tokens import EMAIL, TEMPLATE, URL

_HARD_BREAK = r"(?:(?<! ) {2,}+|\\)\n[ \t]*+"
_DIRECTIVE = r"""(?<![^\n])[ \t]*+(?::{3}|={3} ["']|-+8<-+).*|(?<![^\n]):[ \t]+"""  # containers, tabs, definitions
_ATTRIBUTES = r"\{ ?[:#.][^{}\n]{1,256}\}"
_DISPLAYED_FORMULA = r"\$\$[^$]{1,4000}+\$\$"
_FORMULA = r"(?<![\w$])\$(?![\s\d(){])[^$`\n]{1,256}+(?<![\s\\])\$(?![\w$])"
_EMOJI = r"(?<![\w:]):(?:[a-z][a-z\d_-]{1,64}+|[+-]1):(?![\w:])"
_BY_TYPE = {
    "boundary": f"{_HARD_BREAK}|{_DIRECTIVE}|{_DISPLAYED_FORMULA}",
    "attributes": _ATTRIBUTES,
    "template": TEMPLATE,
    "url": f"{URL}|{EMAIL}",
    "math": _FORMULA,
    "emoji": _EMOJI,
}
VERBATIM = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _BY_TYPE.items()))
# What is no link: task boxes and alerts; footnotes and citations; wiki links and references without a definition.
BRACKETED = re.compile(
    r"(?P<boundary>\A\[(?:[ xX]|!\w+|TOC)\](?!\S))|(?P<note>\[(?:[\^@][^\s\[\]]{1,64}|\d{1,3})\])"
    r"|(?P<ref>\[\[[^\[\]\n]{1,256}\]\]|\[[^\[\]\n]{1,256}\]\[\])"
)
