"""`xconst visualize`: the paper's Figures 1 and 3, and the retrieval accuracy of the same representations."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import caches
from llama_recipes_ext.artifacts.model_identity import fingerprint
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.config.analysis import VisualizeSettings, default_labels
from llama_recipes_ext.config.translation import DecodingSettings, LoadSettings
from llama_recipes_ext.data.reading.testsets import load_testset
from llama_recipes_ext.errors import XConstError, require
from llama_recipes_ext.languages.codes import Direction, parse_regional, same_language
from llama_recipes_ext.languages.regions import languages_of, meant
from llama_recipes_ext.reporting.formats import Table, terminal_table
from llama_recipes_ext.scoring.report import FORMAT_VERSION
from llama_recipes_ext.translator.backends.registry import abilities_of
from llama_recipes_ext.workflows.visualize.retrieval import Vectors, retrieval_accuracy, tsne

logger = logging.getLogger(__name__)
RESULT, PICTURES = "retrieval.json", ("representations.png", "representations.pdf")
_ARRAY = "array.npy"
Sentences = Mapping[str, Sequence[str]]  # by language, in one order


def visualize(settings: VisualizeSettings) -> dict[str, Any]:
    """Returns what it writes to retrieval.json."""
    for module in ("matplotlib", "scipy", "sklearn"):
        require(module, "xconst visualize", "plots")
    from llama_recipes_ext.workflows.visualize.density import density_figure, rendered

    output = OutputFolder(settings.output_dir, Work.PICTURES)
    output.check(RESULT, *PICTURES)
    labels = settings.labels or default_labels(settings.models)
    sources = dict(zip(labels, map(_source, settings.models), strict=True))
    sentences, tgt = _parallel_sentences(settings), parse_regional(settings.tgt)
    models, panels = {}, {}
    for label, source in sources.items():
        models[label], points = _analyse(source, sentences, tgt, settings)
        panels[f"{label}\nretrieval accuracy {models[label]['accuracy']:.1f}%"] = points
    count = len(next(iter(sentences.values())))
    result = {"format_version": FORMAT_VERSION, "testset": settings.testset, "languages": list(sentences), "tgt": tgt}
    result |= {"sentences": count, "models": models}
    figure = density_figure(panels, list(sentences), tgt, settings.columns)
    pictures = {name: rendered(figure, name.rpartition(".")[2]) for name in PICTURES}
    with output.locked():
        output.write({RESULT: files.json_text(result), **pictures})
    print(terminal_table(_table(models, count)))
    logger.info(f"The figure is {settings.output_dir / PICTURES[0]}")
    return result


def _source(model: str) -> ModelSource:
    source = ModelSource.find(model)
    if source.general or not abilities_of(source).has_torch_weights:
        raise XConstError(f"{model} does not give its hidden states. Name a run, an adapter or a transformers model.")
    return source


def _parallel_sentences(settings: VisualizeSettings) -> Sentences:
    """Joined on one language. A blank or repeated sentence has no one right neighbour, and is left out."""
    typed = list(map(parse_regional, settings.languages))
    hub = "en" if "en" in typed else typed[0]
    directions = [f"{hub}-{code}" for code in typed if not same_language(code, hub)]
    testset = load_testset(settings.testset, directions, None, settings)
    held = languages_of(testset.segments)
    languages = list(dict.fromkeys(own for code in typed for own in meant(code, held) or [code]))
    rows: dict[str, dict[str, str]] = {}
    for direction, segments in testset.segments.items():
        for source, reference in zip(segments.sources, segments.references, strict=True):
            rows.setdefault(source, {direction.src: source}).setdefault(direction.tgt, reference)
    columns: dict[str, dict[str, None]] = {code: {} for code in languages}
    for row in rows.values():
        if all(row.get(code, "").strip() and row[code] not in column for code, column in columns.items()):
            for code, column in columns.items():
                column[row[code]] = None
    if len(columns[languages[0]]) < 2:
        raise XConstError(f"{settings.testset} does not hold the same sentences in all of {', '.join(languages)}.")
    return {code: list(column)[: settings.limit] for code, column in columns.items()}


def _analyse(
    source: ModelSource, sentences: Sentences, tgt: str, settings: VisualizeSettings
) -> tuple[dict[str, Any], Vectors]:
    prompt_type = settings.prompt_type or source.prompt_type
    asked = list(map(source.language, [*sentences, tgt]))
    key = [fingerprint(source), prompt_type, asked, list(sentences.items()), settings.dtype, settings.quantization]
    vectors = _cached(key, partial(_represent, source, sentences, tgt, settings))
    pairs = {str(pair): accuracy for pair, accuracy in retrieval_accuracy(vectors, list(sentences)).items()}
    figures = {"model": source.name, "prompt_type": prompt_type, "accuracy": fmean(pairs.values()), "pairs": pairs}
    return figures, _cached([*key, "tsne"], partial(tsne, vectors))


def _cached(key: object, compute: Callable[[], Vectors]) -> Vectors:
    entry = caches.entry_path("representations", key)
    return np.load(caches.cached(entry, lambda folder: np.save(folder / _ARRAY, compute())) / _ARRAY)


def _represent(source: ModelSource, sentences: Sentences, tgt: str, settings: VisualizeSettings) -> Vectors:
    from llama_recipes_ext.decoding.decoder import Decoder
    from llama_recipes_ext.modeling.devices.hardware import release_memory
    from llama_recipes_ext.modeling.representations import last_token_states
    from llama_recipes_ext.translator.engine import Engine
    from llama_recipes_ext.translator.requests import Request

    logger.info(f"Computing the representations of {source.name}.")
    release_memory()  # the model before this one must be gone from the device
    loading = LoadSettings(
        dtype=settings.dtype, quantization=settings.quantization, trust_remote_code=settings.trust_remote_code
    )
    engine = Engine.load(source, loading, settings.device)
    requests = [
        Request(text, source.direction(Direction(code, tgt)), f"{settings.testset}, {code} sentence {number}")
        for code, texts in sentences.items()
        for number, text in enumerate(texts, 1)
    ]
    jobs = engine.jobs(requests, DecodingSettings(prompt_type=settings.prompt_type, max_new_tokens=1))
    assert isinstance(engine.decoder, Decoder)
    states = last_token_states(engine.decoder.model, [job.prompt for job in jobs], engine.decoder.dtype)
    if not states.isfinite().all():
        raise XConstError(f"{source.name} gives hidden states that are not finite. Its weights may be damaged.")
    return states.unflatten(0, (len(sentences), -1)).numpy()


def _table(models: Mapping[str, Any], count: int) -> Table:
    pairs = next(iter(models.values()))["pairs"]
    rows = [[pair, *(f"{model['pairs'][pair]:.1f}" for model in models.values())] for pair in pairs]
    rows.append(["average", *(f"{model['accuracy']:.1f}" for model in models.values())])
    return Table(f"Retrieval accuracy % among {count:,} sentences (chance: {100 / count:.1f})", ["Pair", *models], rows)
