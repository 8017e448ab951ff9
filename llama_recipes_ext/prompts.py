"""Prompt templates: the paper's strategies, and users' own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import Formatter

from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.languages.codes import Direction, language_name

DEFAULT = "gpt-mt"
RANDOM = "random"
CHAT = "chat"
PAPER_TEMPLATES = {
    "t-enc": "{tgt}: {source}\n{target}",
    "t-dec": "{source}\n{tgt}:{target}",
    "s-enc-t-enc": "{src} {tgt}: {source}\n{target}",
    "s-enc-t-dec": "{src}: {source}\n{tgt}:{target}",
    "gpt-mt": "Translate this from {src} into {tgt}:\n{src}: {source}\n{tgt}:{target}",
}
TEMPLATES = PAPER_TEMPLATES | {"alma": "Translate this from {src} to {tgt}:\n{src}: {source}\n{tgt}:{target}"}
# What a chat model is asked: Table 14 of the XConST paper.
CHAT_MESSAGE = (
    r"Translate this from {src} into {tgt}. Do not provide any explanations or text apart from the translation."
    r"\n{src}: {source}\n{tgt}:{target}"
)
NAMES = (*TEMPLATES, CHAT, RANDOM)


@dataclass(frozen=True)
class Template:
    prompt: str  # a format string over src, tgt and source
    target_lead: str  # the spaces before {target}, which are tokenised with the target
    in_chat: bool = False  # the prompt is a user's message, inside the model's own chat template

    @classmethod
    def parse(cls, prompt_type: str) -> "Template":
        if prompt_type.lower() == CHAT:
            return replace(cls.parse(CHAT_MESSAGE), in_chat=True)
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
        raise XConstError(
            f"--prompt_type takes {', '.join(NAMES)} or a template, not {text!r}.{did_you_mean(text, NAMES)}"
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
