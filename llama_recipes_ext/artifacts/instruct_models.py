"""Telling an instruct model from a base model by its small files. Many base models carry a chat template too."""

from pathlib import Path
from typing import Any

from llama_recipes_ext.artifacts.stored import stored_json


def chat_template(folder: Path) -> str:
    if (folder / "chat_template.jinja").is_file():
        return (folder / "chat_template.jinja").read_text(encoding="utf-8", errors="replace")
    return str(_stated(folder / "tokenizer_config.json").get("chat_template") or "")


def stops_at_end_of_turn(model: Path, tokenizer: Path) -> bool:
    """Whether the chat template writes a token at which the model is configured to stop."""
    stated = [_stated(model / name).get("eos_token_id") for name in ("generation_config.json", "config.json")]
    stop_ids = {number for each in stated for number in (each if isinstance(each, list) else [each])}
    added = _stated(tokenizer / "tokenizer.json").get("added_tokens", [])
    stops = {token["content"] for token in added if token["id"] in stop_ids}
    template, end = chat_template(tokenizer), _stated(tokenizer / "tokenizer_config.json").get("eos_token")
    end = end.get("content") if isinstance(end, dict) else end
    return any(stop in template or (stop == end and "eos_token" in template) for stop in stops)


def _stated(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    with stored_json(path, "Copy it again.") as stored:
        return dict(stored)
