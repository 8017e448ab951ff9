"""The test sentences that no made pair may come from."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from llama_recipes_ext.artifacts.sentence_hashes import hashes_of
from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.config.multiway import MultiwaySettings
from llama_recipes_ext.data.fetching import datasets
from llama_recipes_ext.data.reading.corpus import Corpus, is_split, read_source
from llama_recipes_ext.data.reading.rows import Row, Source
from llama_recipes_ext.data.reading.testset_layouts import AbsentLanguage
from llama_recipes_ext.data.reading.testset_names import known_name, parts_of
from llama_recipes_ext.languages.codes import Direction, parse_language

_TEST_NAME = "(dev|news)?test(set|ing)?"
_PAPER_TESTS = ("wmt22", "flores")


def held_back_hashes(settings: MultiwaySettings, corpus: Corpus) -> set[int]:
    """Without a model only what the user names, since joining a test set is how to get its X-Y directions."""
    sentences = [text for name in settings.test_path for text in _of_testset(name, settings)]
    if settings.model:
        sentences += _texts(filter(_is_named_test, corpus.sources), settings)
        for name in filter(datasets.is_on_this_machine, _PAPER_TESTS):
            with suppress(AbsentLanguage):  # then no row can join on its sentences
                sentences += _of_testset(name, settings)
    return set(hashes_of(sentences).tolist())


def _is_named_test(source: Source) -> bool:
    return is_split(Path(str(source.label or source.path).lower()), _TEST_NAME)


def _of_testset(name: str, settings: MultiwaySettings) -> Iterator[str]:
    """Of a set with one file a language, the pivot's file is enough: every row that joins has that side."""
    reading = ReadingSettings() if known_name(name) else settings
    pivot = parse_language(settings.pivot)
    return _texts([part.source for part in parts_of(name, [Direction(pivot, pivot)], reading)], reading)


def _texts(sources: Iterable[Source], reading: ReadingSettings) -> Iterator[str]:
    rows = (row for source in sources for row in read_source(source, reading) if isinstance(row, Row))
    return (text for row in rows for text in row.texts if text)
