"""What `--model` names: a run, an adapter or a whole model, on disk or on the hub; a routed folder; an endpoint."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from llama_recipes_ext import prompts
from llama_recipes_ext.artifacts import hub, instruct_models, routing, runs
from llama_recipes_ext.artifacts.model_identity import has_weights
from llama_recipes_ext.artifacts.runs import DEFAULT_RUN
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.config.endpoint import Endpoint
from llama_recipes_ext.config.translation import SystemSettings
from llama_recipes_ext.errors import XConstError, require
from llama_recipes_ext.languages.codes import Direction, parse_regional
from llama_recipes_ext.languages.regions import languages_of, nearest_aloud

_SMALL_FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors.index.json",
    runs.ADAPTER_CONFIG,
    "tokenizer_config.json",
    "chat_template.jinja",
    *runs.COMPANIONS,
)


@dataclass(frozen=True)
class ModelSource:
    name: str  # an absolute path, or OWNER/NAME@COMMIT, so that every file comes from one commit
    folder: Path  # for a hub model, its snapshot, whose weights may not be there yet
    run: runs.RunRecord | None
    base: "ModelSource | None"  # set for an adapter
    general: "ModelSource | None" = None  # set for a routed folder
    specialists: dict[str, "ModelSource"] = field(default_factory=dict)  # by target language
    endpoint: Endpoint | None = None
    revision: str | None = None  # a hub model's commit
    borrowed_tokenizer: str | None = None
    borrowed_folder: Path | None = None  # where the guard's files are
    takes_adapters: bool = False  # after it is loaded, so it must be a transformers model

    @classmethod
    def of(cls, settings: SystemSettings) -> "ModelSource":
        if not (endpoint := settings.remote):
            return cls.find(settings.model, settings.base_model)
        require("openai", "--endpoint", extra="endpoint")
        if not endpoint.is_raw:
            return cls(settings.model, Path(os.devnull), None, None, endpoint=endpoint)
        served = cls.find(settings.model)
        if served.general:
            raise XConstError(f"{settings.model} holds several models, and --endpoint serves one. Name its folder.")
        return replace(served, endpoint=endpoint)

    @classmethod
    def find(cls, model: str | Path, base_model: str | None = None) -> "ModelSource":
        """Downloads only small files, and needs no torch."""
        local = Path(model).expanduser()
        if (local / routing.ROUTES).exists():
            return _routed(local, base_model)
        if (local / routing.PROGRESS).exists():
            raise XConstError(f"The specialists in {model} are not finished. Repeat the specialize command.")
        source = _local(local) if local.is_dir() else _on_the_hub(str(model))
        if source.run and not source.run.finished:
            raise XConstError(f"The run in {model} has not finished. Repeat its finetune command to resume it.")
        if (source.folder / runs.ADAPTER_CONFIG).exists():
            return replace(source, base=_base_of(source, base_model))
        if base_model:
            raise XConstError(f"--base_model is for adapters, and {model} is a whole model.")
        if not source.config_file.exists():
            raise XConstError(f"{model} holds no model: it has neither config.json nor adapter_config.json.")
        return source

    @staticmethod
    def is_adapter(model: str) -> bool:
        """Without opening its base."""
        local = Path(model).expanduser()
        return ((local if local.is_dir() else _on_the_hub(model).folder) / runs.ADAPTER_CONFIG).exists()

    @property
    def plain_name(self) -> str:
        """Without the commit."""
        return self.name.removesuffix(f"@{self.revision}")

    @property
    def config_file(self) -> Path:
        return self.folder / (runs.ADAPTER_CONFIG if self.base else "config.json")

    @property
    def weights(self) -> str:
        return self.base.name if self.base else self.name

    @property
    def tokenizer(self) -> str:
        own = (self.folder / "tokenizer_config.json").exists()
        return self.borrowed_tokenizer or (self.name if own else self.weights)

    @cached_property
    def prompt_type(self) -> str:
        if self.run:
            return self.run.prompt_type
        if self.endpoint and not self.endpoint.is_raw:
            return prompts.CHAT_MESSAGE
        return prompts.CHAT if self._is_instruct_model() else prompts.DEFAULT

    @property
    def trained_directions(self) -> set[Direction] | None:
        return {Direction.parse(name) for name in self.run.directions} if self.run else None

    @cached_property
    def languages(self) -> frozenset[str]:
        """Those that its run trained on, as source or target."""
        return languages_of(self.trained_directions or ())

    def language(self, text: str) -> str:
        """The code under which this model knows the language that the user wrote: `pt_BR` or `pt` for `pt-BR`."""
        return nearest_aloud(parse_regional(text), self.languages)

    def direction(self, asked: Direction) -> Direction:
        return Direction(self.language(asked.src), self.language(asked.tgt))

    def guard_file(self, name: str) -> Path | None:
        path = (self.borrowed_folder or (self.general or self).folder) / name
        return path if path.is_file() else None

    def without_adapter(self) -> "ModelSource":
        if not self.base:
            return replace(self, takes_adapters=True)
        borrowed: dict[str, Any] = {"borrowed_tokenizer": self.tokenizer, "borrowed_folder": self.folder}
        return replace(self.base, run=self.run, takes_adapters=True, **borrowed)

    def _is_instruct_model(self) -> bool:
        whole = self.base or self
        owner = self if self.tokenizer == self.name else whole
        if not instruct_models.chat_template(owner.folder):
            return False
        if owner.revision:
            hub.snapshot(owner.name, ["tokenizer.json"])
        return instruct_models.stops_at_end_of_turn(whole.folder, owner.folder)


def local_files(folder: Path) -> set[Path]:
    """The files on this machine that the model in a folder needs, whether or not it can be opened."""
    found = set(runs.matching(folder, [*runs.MODEL_FILES, *runs.COMPANIONS, routing.ROUTES]))
    others: list[Path] = []
    with suppress(XConstError):
        if (folder / routing.ROUTES).exists():
            general, specialists = routing.read(folder)
            others = [general, *specialists.values()]
    found = found.union(*map(local_files, others))
    with suppress(XConstError):
        if (folder / runs.ADAPTER_CONFIG).exists():
            for place in _places_of_base(_local(folder), None):
                found.update(runs.matching(Path(place), [*runs.MODEL_FILES, *runs.COMPANIONS]))
    return found


def _local(folder: Path) -> ModelSource:
    for path in runs.matching(folder, ["model*.safetensors", "adapter_model.safetensors"]):
        try:
            with safe_open(path, "numpy"):  # which compares the header with the file's size
                pass
        except SafetensorError:
            raise XConstError(f"{path} is damaged or cut short. {runs.COPY_OR_RETRAIN}") from None
    return ModelSource(str(folder.resolve()), folder, runs.RunRecord.of(folder), None)


def _on_the_hub(name: str) -> ModelSource:
    if name == str(DEFAULT_RUN):
        raise XConstError(f"There is no run in {name}. Train one first, or name a model with --model (MODEL= in make).")
    folder = hub.snapshot(name, _SMALL_FILES)
    pinned = f"{hub.split_revision(name)[0]}@{folder.name}"
    return ModelSource(pinned, folder, runs.RunRecord.of(folder), None, revision=folder.name)


def _places_of_base(adapter: ModelSource, given: str | None) -> list[str]:
    with stored_json(adapter.folder / runs.ADAPTER_CONFIG, runs.COPY_OR_RETRAIN) as config:
        named, revision = config.get("base_model_name_or_path") or "", config.get("revision")
    if given not in (None, named):
        return [given or ""]
    if named == routing.GENERAL_FROM_SPECIALIST:  # so that the two can be moved together
        return [str(adapter.folder / named)]
    places = [f"{named}@{revision}" if revision and not Path(named).is_dir() else named]
    if not given and adapter.run and adapter.run.base_from_run:
        places.append(os.path.normpath(adapter.folder.resolve() / adapter.run.base_from_run))
    return places


def _base_of(adapter: ModelSource, given: str | None) -> ModelSource:
    failures = []
    for place in _places_of_base(adapter, given):
        try:
            return _checked_base(adapter, place)
        except XConstError as error:
            failures.append(error)
    raise failures[0]


def _checked_base(adapter: ModelSource, place: str) -> ModelSource:
    try:
        if not place or Path(place).resolve() == adapter.folder.resolve():
            raise XConstError("It names no other model.")
        base = ModelSource.find(place)
    except XConstError as error:
        raise XConstError(
            f"{adapter.folder / runs.ADAPTER_CONFIG}: cannot open base_model_name_or_path. {error} "
            "If it is elsewhere, give --base_model."
        ) from None
    run = adapter.run
    if not run or not run.starting_weights or (base.revision and base.revision == run.base_revision):
        return base
    if not has_weights(base, run.starting_weights[0]):
        raise XConstError(
            f"{base.name} is not the model that the adapter in {adapter.name} was trained on: its weights or "
            "configuration differ. Name that model with --base_model, or train the adapter again."
        )
    return base


def _routed(folder: Path, base_model: str | None) -> ModelSource:
    general_folder, folders = routing.read(folder)
    general = ModelSource.find(general_folder, base_model)
    specialists = {language: ModelSource.find(path, base_model) for language, path in folders.items()}
    added = {
        str(direction)
        for language, specialist in specialists.items()
        for direction in specialist.trained_directions or ()
        if direction.tgt == language
    }
    run = general.run and replace(general.run, directions=sorted({*general.run.directions, *added}))
    return ModelSource(str(folder.resolve()), folder, run, None, general, specialists)
