"""How a stored run differs from the one that a command asks for. Where its inputs lie makes no difference."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from llama_recipes_ext.artifacts import plans, runs
from llama_recipes_ext.artifacts.model_identity import has_weights
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.fields import DATA, WEIGHTS, flags_of
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.reading.corpus import Corpus
from llama_recipes_ext.training.batching.mixture import EXTRAS

_PER_RANK = ("--batch_size_training", "--gradient_accumulation_steps")


def decisive_flags(settings: dict[str, Any]) -> dict[str, Any]:
    """Of stored settings, those that change the weights and name no input."""
    flags = [flag for flag in flags_of(FinetuneSettings) if flag.affects is WEIGHTS and not flag.reads]
    decisive = {f"--{flag.name}": flag.stored_in(settings) for flag in flags}
    if decisive["--keep_best"]:  # then it decides which steps can be chosen
        decisive["--validate_every"] = settings["validate_every"]
    return decisive


def in_settings(stored: runs.RunRecord, wanted: runs.RunRecord, sized_per_rank: bool) -> list[str]:
    was, now = decisive_flags(stored.settings), decisive_flags(wanted.settings)
    if sized_per_rank and all(was[name] == now[name] for name in _PER_RANK):
        del now["--pairs_per_step"]  # the same flags on other ranks keep the run's step size
    return plans.differences(was, {name: now[name] for name in now if name in was and name not in _PER_RANK})


def in_models(stored: runs.RunRecord, sources: Sequence[ModelSource]) -> list[str]:
    """`sources` are the base and what training starts from, which is the base again or an adapter on it."""
    names = [stored.base_model, stored.settings["from_peft_checkpoint"] or stored.base_model]
    for name, recorded, source in zip(names, stored.starting_weights, sources, strict=False):
        if has_weights(source, recorded) if recorded else name == source.plain_name:
            continue
        if name == source.plain_name:
            return [f"the weights in {name} have changed"]
        return [f"it started from {name}, and {source.plain_name} has other weights"]
    return []


def in_data(stored: runs.RunRecord, wanted: runs.RunRecord) -> list[str]:
    def differs(key: str) -> bool:
        return bool(stored.data.get(key) != wanted.data.get(key))

    if differs("fingerprint"):
        return [
            f"the training data or its tokenisation has changed (it was {_data(stored)} and is now {_data(wanted)})"
        ]
    for key in filter(differs, EXTRAS):
        return [f"the {key} have changed"]
    if differs("validation_fingerprint"):
        return ["the pairs that --keep_best judges by have changed"]
    return (
        ["the training data's text or its tokens have changed"] if "tokens" in stored.data and differs("tokens") else []
    )


def only_reading_differs(stored: runs.RunRecord, wanted: runs.RunRecord, run: Path, corpora: Sequence[Corpus]) -> bool:
    """Whether a run has other pairs only because an earlier release misread its files, or took out their tags."""
    if stored.data.get("keeps_tags") or stored.data["fingerprint"] == wanted.data["fingerprint"]:
        return False
    flags = [flag for flag in flags_of(FinetuneSettings) if flag.affects is DATA or flag.name == "tokenizer_name"]
    as_read = stored.settings | {"join_regions": True}
    if any(flag.stored_in(as_read) != flag.stored_in(wanted.settings) for flag in flags):
        return False
    has_markup = any(source.format in ("xml", "po") for corpus in corpora for source in corpus.sources)
    was_misread = stored.format_version == 1 and _skips_explain_the_loss(stored, wanted)
    if stored.directions != wanted.directions or not (has_markup or was_misread):
        return False
    paths = {path for corpus in corpora for source in corpus.sources for path in source.paths}
    paths.update(Path(entry).expanduser() for entry in wanted.settings["instruction_path"])
    recorded = (run / runs.RECORD).stat().st_mtime_ns
    return all(path.stat().st_ctime_ns <= recorded for path in paths)


def _skips_explain_the_loss(stored: runs.RunRecord, wanted: runs.RunRecord) -> bool:
    was, now = (each.data["pairs"] + each.data["validation_pairs"] for each in (stored, wanted))
    skips = sum(wanted.data["skipped"].values()) - sum(stored.data["skipped"].values())
    return 0 < skips <= was - now <= 2 * skips  # a skipped row of a bilingual file is one pair, or one each way


def _data(record: runs.RunRecord) -> str:
    return f"{record.data['pairs']:,} pairs from {', '.join(record.settings['data_path']) or 'the paper'}"
