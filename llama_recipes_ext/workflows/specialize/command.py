"""`xconst specialize`: from a many-to-many run, one many-to-one model for each target language."""

import logging
import math
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.artifacts.version1.digests import weight_sample
from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.config.training import FinetuneSettings, LoraSettings
from llama_recipes_ext.config.two_stage import INHERITED, SpecializeSettings, given_to_finetune
from llama_recipes_ext.data.formats.records.writing import directed_record, write_records
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import language_name, parse_regional
from llama_recipes_ext.languages.regions import meant
from llama_recipes_ext.modeling import loading
from llama_recipes_ext.modeling.devices.hardware import release_memory
from llama_recipes_ext.reporting.formats import terminal_table
from llama_recipes_ext.training.batching.mixture import extras_digest, load_extras
from llama_recipes_ext.training.distributed.ranks import Ranks, join
from llama_recipes_ext.translator.backends.registry import abilities_of
from llama_recipes_ext.workflows.finetune.preflight import preflight
from llama_recipes_ext.workflows.finetune.run import train
from llama_recipes_ext.workflows.finetune.run_changes import decisive_flags
from llama_recipes_ext.workflows.inputs import input_files
from llama_recipes_ext.workflows.specialize.folder import SpecialistFolder
from llama_recipes_ext.workflows.specialize.targets import DataDigests, Target, tasks_by_language

logger = logging.getLogger(__name__)
_CHECKPOINTS_TO_CHOOSE_FROM = 5


def specialize(settings: SpecializeSettings) -> None:
    general = ModelSource.find(settings.model)
    if not (general.run and abilities_of(general).has_torch_weights and not general.general and not general.revision):
        raise XConstError(f"--model {settings.model} is not a folder that xconst finetune wrote.")
    config = loading.load_config(general.weights, settings.trust_remote_code)
    shared = _shared_settings(settings, general, use_peft=bool(general.base) or not config.is_encoder_decoder)
    encoder = text_encoder(loading.load_tokenizer(general.tokenizer, settings.trust_remote_code), config)
    with join() as ranks, ExitStack() as lock:
        tasks, data = ranks.on_main(lambda: tasks_by_language(shared, general, encoder))
        chosen = _chosen(tasks, settings.targets)
        preflight(_starting_from(shared, general, general.name), ranks)  # before anything is replaced
        output = ranks.on_main(lambda: OutputFolder(settings.output_dir, Work.ROUTED, input_files(settings, shared)))
        folder = SpecialistFolder(output)
        ranks.on_main(lambda: lock.enter_context(output.locked(patience=3)))
        ranks.on_main(lambda: _open(folder, shared, general, data, encoder))
        # Under another prompt, the general model is measured apart, by a candidate that learns nothing.
        rates = settings.rates if shared.prompt_type == general.prompt_type else (0.0, *settings.rates)
        for task in chosen:
            for rate in rates:
                if not ranks.on_main(partial(folder.has_tried, task.language, rate)):
                    _try(_candidate(shared, general, folder, task, rate, ranks), folder, task, ranks)
        table = ranks.on_main(folder.finish)
        if ranks.is_main:
            print(terminal_table(table))
        logger.info(f"Saved. Try: xconst translate --model {settings.output_dir} --src ... --tgt ...")


def _shared_settings(settings: SpecializeSettings, general: ModelSource, use_peft: bool) -> FinetuneSettings:
    """What all candidates have in common: the flags, and the run's settings where there are none."""
    assert general.run is not None
    if general.base and settings.lora_config != LoraSettings():
        raise XConstError("Specialists continue the run's adapter, so leave --lora_config out.")
    given = given_to_finetune(settings)
    run: dict[str, Any] = {"join_regions": general.run.predates_regions} | general.run.settings
    names = [name for name in (*INHERITED, "optimizer") if name not in given]
    if not (settings.batch_size_training or settings.gradient_accumulation_steps or settings.pairs_per_step):
        names.append("pairs_per_step")
    if not settings.data_path:
        names += [name for name, default in asdict(CorpusSettings()).items() if given[name] == default]
    if not settings.validation_path:
        names.append("validation_path")
    for name in names:
        given[name] = tuple(run[name]) if isinstance(run.get(name), list) else run.get(name)
    return FinetuneSettings(**given, use_peft=use_peft, keep_best=True)


def _chosen(tasks: dict[str, Target], targets: tuple[str, ...]) -> list[Target]:
    named = (own for code in map(parse_regional, targets) for own in meant(code, tasks) or [code])
    wanted = list(dict.fromkeys(named)) or list(tasks)
    if absent := [language for language in wanted if language not in tasks]:
        raise XConstError(f"The data has no pairs into {language_name(absent[0])}, only into {', '.join(tasks)}.")
    if lacking := [language for language in wanted if not tasks[language].development]:
        problem = f"There are no development pairs into {', '.join(lacking)} that the run did not train on."
        if targets or lacking == wanted:
            raise XConstError(f"{problem} Give a --validation_path with new sentences.")
        logger.warning(f"{problem} The general model stays for them; give a --validation_path with new sentences.")
    return [tasks[language] for language in wanted if language not in lacking]


def _open(
    folder: SpecialistFolder, shared: FinetuneSettings, general: ModelSource, data: DataDigests, encoder: TextEncoder
) -> None:
    """The plan has no targets or rates: more of them can be added to a finished folder."""
    flags = decisive_flags(asdict(shared) | {"num_epochs": shared.epochs, "lr": None})
    plan = {
        "the run": fingerprint(general),
        "the data": [data.tokens, extras_digest(load_extras(shared, encoder)) or None],
        **flags,
    }
    in_version_1 = {
        "the run": [weight_sample(general), general.base and weight_sample(general.base)],
        "the data": data.sentences,
    }
    folder.open(general.folder, plan, in_version_1, decisive_flags({}), shared.overwrite)


def _starting_from(shared: FinetuneSettings, general: ModelSource, start: str) -> FinetuneSettings:
    """`start` is the general model's folder, or a copy of it."""
    if general.base:
        return replace(shared, model_name=general.base.name, tokenizer_name=start, from_peft_checkpoint=start)
    return replace(shared, model_name=start, tokenizer_name=start)


def _candidate(
    shared: FinetuneSettings, general: ModelSource, folder: SpecialistFolder, task: Target, rate: float, ranks: Ranks
) -> FinetuneSettings:
    steps = min(math.ceil(task.pairs / shared.step_size(ranks.size)) * shared.epochs, shared.max_train_step or 2**62)
    candidate = replace(
        _starting_from(shared, general, str(folder.general.resolve())),
        output_dir=folder.candidate(task.language, rate),
        directions=tuple(map(str, task.directions)),
        validation_path=(str(folder.development_file(task.language)),),
        validate_every=shared.validate_every or math.ceil(steps / _CHECKPOINTS_TO_CHOOSE_FROM),
        lr=rate,
        overwrite=True,  # an unfinished candidate still resumes
    )
    return candidate if rate else replace(candidate, prompt_type=general.prompt_type, max_train_step=1)


def _try(candidate: FinetuneSettings, folder: SpecialistFolder, task: Target, ranks: Ranks) -> None:
    logger.info(f"Into {language_name(task.language)}, at a rate of {candidate.learning_rate:g}:")
    records = map(directed_record, task.development)
    ranks.on_main(lambda: folder.prepare(task.language, candidate.learning_rate))
    ranks.on_main(lambda: write_records(folder.development_file(task.language), records, candidate.encoding))
    train(candidate)
    ranks.on_main(lambda: folder.judge(task.language, candidate.learning_rate))
    release_memory()
