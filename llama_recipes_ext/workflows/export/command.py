"""`xconst export`: a model that stands alone, published only once it has been checked against the original."""

import logging
from pathlib import Path

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import routing
from llama_recipes_ext.artifacts.ledger import LEDGER, Work
from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import new_folder
from llama_recipes_ext.artifacts.stored import stored_json
from llama_recipes_ext.artifacts.version1 import digests as version1
from llama_recipes_ext.config.export import ExportSettings
from llama_recipes_ext.data.tokens.for_model import text_encoder
from llama_recipes_ext.errors import XConstError, require
from llama_recipes_ext.modeling import loading
from llama_recipes_ext.modeling.exporting import write_model
from llama_recipes_ext.translator.backends.registry import abilities_of
from llama_recipes_ext.translator.guard.learning import copy_guard_files
from llama_recipes_ext.workflows.export.agreement import LEAST_CHRF, Agreement, check_requests, greedy, sample_requests
from llama_recipes_ext.workflows.export.chat_template import chat_template
from llama_recipes_ext.workflows.export.model_card import model_card, public_record
from llama_recipes_ext.workflows.export.usage import command, usage

logger = logging.getLogger(__name__)
RECORD, CARD = "xconst_export.json", "README.md"
_LIBRARIES = {"huggingface": "transformers", "ctranslate2": "ctranslate2"}


def export(settings: ExportSettings) -> None:
    if settings.format == "ctranslate2":
        require("ctranslate2", "--format ctranslate2", extra="export")
    source, folder = ModelSource.find(settings.model, settings.base_model), settings.output_dir.resolve()
    if not abilities_of(source).has_torch_weights:
        raise XConstError(f"{settings.model} is already converted for CTranslate2. Export the run that it came from.")
    record = {"format": settings.format, "quantization": settings.quantization, "original": fingerprint(source)}
    with files.build_lock(folder):
        if _holds(folder, record, source):
            logger.info(f"{settings.output_dir} already holds this export.")
            return
        with new_folder(folder, Work.EXPORT) as partial:
            (_export_routed if source.general else _export_one)(source, settings, partial)
            files.write_json(partial / RECORD, record)
    logger.info(f"The export is in {settings.output_dir}.")


def _holds(folder: Path, record: dict[str, str | None], source: ModelSource) -> bool:
    """False if the folder is free; an error if it holds something else."""
    if (folder / RECORD).is_file():
        with stored_json(folder / RECORD, "Remove the folder, and export again.") as stored:
            is_same = stored in (record, record | {"original": version1.fingerprint(source)})
        if is_same:
            ModelSource.find(folder)  # which refuses weights that are cut short
            return True
    if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - {folder / LEDGER}):
        raise XConstError(f"{folder} holds something other than this export. Give a new or empty --output_dir.")
    return False


def _export_routed(source: ModelSource, settings: ExportSettings, folder: Path) -> None:
    assert source.general
    (folder / routing.SPECIALISTS).mkdir(parents=True)
    _export_one(source.general, settings, folder / routing.GENERAL)
    for language, specialist in source.specialists.items():
        _export_one(specialist, settings, folder / routing.SPECIALISTS / language, language)
    routing.finish(folder, source.specialists)
    facts = [f"Into {language}: {routing.SPECIALISTS}/{language}" for language in source.specialists]
    facts += [
        f"Into any other language: {routing.GENERAL}",
        "Each of these folders is a whole model with its own card.",
    ]
    example = command(sample_requests(source, None, 1)[0].direction)
    files.write_text(folder / CARD, model_card(_title(settings), source, _LIBRARIES[settings.format], facts, example))


def _export_one(source: ModelSource, settings: ExportSettings, folder: Path, target: str | None = None) -> None:
    requests = check_requests(source, target, settings)
    expected = greedy(source, requests, settings)
    tokenizer = loading.load_tokenizer(source.tokenizer, settings.trust_remote_code)
    config = loading.read_config(source.weights, settings.trust_remote_code)
    encoder = text_encoder(tokenizer, config)
    if source.run and not config.is_encoder_decoder:
        tokenizer.chat_template = chat_template(tokenizer, encoder, source.prompt_type)
    write_model(source, tokenizer, settings, folder)
    copy_guard_files(source, folder)
    if source.run:
        public_record(source.run).write(folder)
    agreement = Agreement.between(expected, greedy(ModelSource.find(folder), requests, settings))
    print(f"{f'Into {target}: ' if target else ''}{agreement}.")
    if agreement.chrf < LEAST_CHRF and not settings.quantization:
        raise XConstError(f"The export translates differently from {source.name}, so it was not kept: {agreement}.")
    if agreement.chrf < LEAST_CHRF:
        logger.warning(f"{settings.quantization} changes this model's translations a lot. Evaluate it before use.")

    # The card's example is never from --check_input, which may be private.
    example, library = sample_requests(source, target, 1)[0], _LIBRARIES[settings.format]
    code = usage(tokenizer, encoder, source.prompt_type, library, example.direction, example.text)
    facts = [f"Weights: {settings.quantization or 'not quantised'}", f"Checked with greedy decoding: {agreement}."]
    files.write_text(folder / CARD, model_card(_title(settings), source, library, facts, code))


def _title(settings: ExportSettings) -> str:
    return settings.output_dir.resolve().name
