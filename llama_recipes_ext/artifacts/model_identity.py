"""When two models are the same: by the content of their files, wherever those lie."""

from pathlib import Path
from typing import TYPE_CHECKING

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import hub, runs
from llama_recipes_ext.artifacts.digests import file_digest, file_digests
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.artifacts.version1.digests import sample_of

if TYPE_CHECKING:
    from llama_recipes_ext.artifacts.model_source import ModelSource

_PREFIX = "sha256:"  # which the samples of format version 1 lack
# In the order in which libraries prefer them. A folder may hold the same weights in two formats.
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin", "model.bin")
_WHEREABOUTS = ("base_model_name_or_path", "revision", "_name_or_path", "transformers_version", "peft_version")


def weights_digest(source: "ModelSource") -> str:
    """Of a model's or an adapter's own weights and configuration. A hub model's weights are downloaded."""
    paths = weight_files(source)
    stated = list(map(hub.stated_digest, paths)) if source.revision else []
    digests = stated if stated and all(stated) else file_digests(paths)
    with stored_json(source.config_file, "Copy it again.") as config:
        shape = {name: value for name, value in config.items() if name not in _WHEREABOUTS}
    return _PREFIX + files.digest([digests, shape])


def has_weights(source: "ModelSource", recorded: str | None) -> bool:
    """Whether they are the ones that a run recorded. Format version 1 recorded none of a hub model."""
    if recorded is None:
        return True
    if recorded.startswith(_PREFIX):
        return recorded == weights_digest(source)
    return recorded == sample_of(weight_files(source) if source.revision else runs.model_files(source.folder))


def fingerprint(source: "ModelSource") -> str:
    """Of all that decides a model's text: also its tokenizer, its base and its specialists."""
    if source.endpoint:
        return files.digest([source.endpoint.address, source.endpoint.model, *["raw"] * source.endpoint.is_raw])
    if source.general:
        specialists = {language: fingerprint(member) for language, member in source.specialists.items()}
        return files.digest([fingerprint(source.general), specialists])
    own = source.revision or [weights_digest(source), list(map(file_digest, _text_files(source.folder)))]
    return files.digest([own, source.base and fingerprint(source.base)])


def weight_files(source: "ModelSource") -> list[Path]:
    """A hub model's are downloaded."""
    for pattern in _ADAPTER_WEIGHTS if source.base else _WEIGHTS:
        if source.revision:
            hub.snapshot(source.name, [pattern], silent=any(source.folder.glob(pattern)))
        if paths := sorted(source.folder.glob(pattern)):
            return paths
    return []


def _text_files(folder: Path) -> list[Path]:
    return runs.matching(folder, [*runs.TOKENIZER_FILES, "generation_config.json", runs.GUARD_TOKENS])
