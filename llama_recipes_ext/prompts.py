"""Prompt templates: the paper's strategies, and users' own."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Formatter

from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.languages.codes import Direction, language_name

DEFAULT = "gpt-mt"
RANDOM = "random"
PAPER_TEMPLATES = {
    "t-enc": "{tgt}: {source}\n{target}",
    "t-dec": "{source}\n{tgt}:{target}",
    "s-enc-t-enc": "{src} {tgt}: {source}\n{target}",
    "s-enc-t-dec": "{src}: {source}\n{tgt}:{target}",
    "gpt-mt": "Translate this from {src} into {tgt}:\n{src}: {source}\n{tgt}:{target}",
}
TEMPLATES = PAPER_TEMPLATES | {"alma": "Translate this from {src} to {tgt}:\n{src}: {source}\n{tgt}:{target}"}


@dataclass(frozen=True)
class Template:
    prompt: str  # a format string over src, tgt and source
    target_lead: str  # the spaces before {target}, which are tokenised with the target

    @classmethod
    def parse(cls, prompt_type: str) -> "Template":
        text = TEMPLATES.get(prompt_type.lower().replace("_", "-")) or _checked(prompt_type.replace("\\n", "\n"))
        before_target = text.removesuffix("{target}")
        prompt = before_target.rstrip(" ")
        return cls(prompt, before_target[len(prompt) :])


def fill(prompt: str, direction: Direction, source: str) -> str:
    """One formatting pass, so braces in a sentence stay text."""
    return prompt.format(src=language_name(direction.src), tgt=language_name(direction.tgt), source=source)


def shown(examples: Sequence[tuple[str, str]], direction: Direction) -> str:
    """Translations for a model to go by, which stand before its prompt."""
    src, tgt = language_name(direction.src), language_name(direction.tgt)
    return "".join(f"{src}: {source}\n{tgt}: {target}\n" for source, target in examples)


def training_templates(prompt_type: str) -> list[Template]:
    return [Template.parse(name) for name in (PAPER_TEMPLATES if prompt_type.lower() == RANDOM else [prompt_type])]


def decoding_template(prompt_type: str) -> Template:
    return Template.parse(DEFAULT if prompt_type.lower() == RANDOM else prompt_type)


def _checked(text: str) -> str:
    if "{" not in text:
        names = [*TEMPLATES, RANDOM]
        raise XConstError(
            f"--prompt_type takes {', '.join(names)} or a template, not {text!r}.{did_you_mean(text, names)}"
        )
    try:
        parts = [part for part in Formatter().parse(text) if part[1] is not None]
    except ValueError as error:
        raise XConstError(f"--prompt_type: {error}. Write {{{{ and }}}} for plain braces.") from None
    for _, name, spec, conversion in parts:
        if name not in ("src", "tgt", "source", "target") or spec or conversion:
            raise XConstError(f"--prompt_type may use {{src}}, {{tgt}}, {{source}} and {{target}}, not {{{name}}}.")
    names = [str(part[1]) for part in parts]
    if "source" not in names or names.count("target") != 1 or not text.endswith("{target}"):
        raise XConstError("--prompt_type: a template must hold {source} and end with its only {target}.")
    return text
