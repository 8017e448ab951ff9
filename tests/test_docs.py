"""The manual's commands take the flags that it gives them, and its links lead somewhere."""

import re
import shlex

import pytest

from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.commands import COMMANDS
from llama_recipes_ext.workflows.sweep.recipe import read_recipe
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands(page, tmp_path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
    for block in blocks(page, "bash"):
        for line in re.findall(r"(?:^|\| )xconst (.*)", block.replace("\\\n", " "), re.MULTILINE):
            words = shlex.split(line, comments=True)
            name = next(name for name in COMMANDS if words[: len(name.split())] == name.split())
            parse_flags(COMMANDS[name].settings, words[len(name.split()) :], name)
    for block in blocks(page, "yaml"):
        (tmp_path / "recipe.yaml").write_text(block)
        assert read_recipe(tmp_path / "recipe.yaml").grid


def test_the_readme_leads_to_every_page():
    linked = {ROOT / name for name in re.findall(r"\]\((?!http)([^)#]*)", PAGES[0].read_text())}
    assert set(PAGES[1:]) <= linked
