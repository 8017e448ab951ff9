"""What a run carries for the guard: an identifier of its languages, their token counts, and its lengths."""

import logging
import shutil
from collections.abc import Mapping
from itertools import chain, zip_longest
from pathlib import Path

from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.data.sample import sample_rows
from llama_recipes_ext.data.tokens.cache import TokenCache
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.data.tokens.samples import MOST, Sentences
from llama_recipes_ext.languages.codes import has_letters, without_region
from llama_recipes_ext.languages.identification import LanguageIdentifier
from llama_recipes_ext.languages.regions import regions_of
from llama_recipes_ext.translator.guard.lengths import Lengths, measured
from llama_recipes_ext.translator.guard.token_counts import TokenCounts

logger = logging.getLogger(__name__)
FEWEST = 50  # sentences of a language


def write_guard_files(
    folder: Path, data: TokenCache, encoder: TextEncoder, prompt_type: str, start: ModelSource | None
) -> None:
    """A run that goes on from another, and brings no new language, keeps what that one knew."""
    sentences, inherited = learnable(data.language_sample()), start and start.guard_file(runs.GUARD_TOKENS)
    known = set(TokenCounts.read(inherited).languages) if inherited else set()
    if start and sentences.keys() <= known:
        copy_guard_files(start, folder)
    elif sentences:
        if lost := ", ".join(sorted(known - sentences.keys())):
            logger.warning(f"The data has too little {lost} for the guard. To check those, give it --guard_model.")
        LanguageIdentifier.train_evenly(sentences, folder / runs.GUARD_IDENTIFIER)
        TokenCounts.of(sentences, encoder, prompt_type).write(folder / runs.GUARD_TOKENS)
    earlier = Lengths.read(start.guard_file(runs.LENGTHS) if start else None)
    earlier.updated(measured(data.pair_sample())).write(folder / runs.LENGTHS)


def copy_guard_files(source: ModelSource, folder: Path) -> None:
    for path in filter(None, map(source.guard_file, runs.GUARD_FILES)):
        shutil.copyfile(path, folder / path.name)


def learnable(sentences: Mapping[str, list[str]]) -> Sentences:
    """The languages with enough text, and English, which most off-target output is in. Empty if only that is left."""
    worded = {code: [text for text in texts if has_letters(text)] for code, texts in _by_language(sentences).items()}
    enough = {language: texts for language, texts in worded.items() if len(texts) >= FEWEST}
    if not enough.keys() - {"en"}:
        return {}
    return {"en": [row["en"] for row in sample_rows()]} | enough


def _by_language(sentences: Mapping[str, list[str]]) -> Sentences:
    """Regions share most of their words, so the guard must not take one for a rival of the other."""
    joined = {}
    for language in dict.fromkeys(map(without_region, sentences)):
        in_turns = chain.from_iterable(zip_longest(*(sentences[code] for code in regions_of(language, sentences))))
        joined[language] = [text for text in in_turns if text is not None][:MOST]
    return joined
