"""The flags of everything that reads a corpus, and of `xconst data`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from llama_recipes_ext.config.fields import CORPUS, DATA, FILE, NOTHING, OUTPUT, REQUIRED, Settings, flag
from llama_recipes_ext.errors import XConstError


@dataclass(frozen=True, kw_only=True)
class ReadingSettings(Settings):
    """What to assume about files that do not say it themselves."""

    data_languages: tuple[str, ...] = flag(
        (), "languages of files that name none: source,target or one per column, with _ for a column to ignore", DATA
    )
    data_columns: tuple[str, ...] = flag(
        (), "the only columns to read, as HEADER or HEADER=LANGUAGE, such as Original=en,Reviewed=de", DATA
    )
    encoding: str = flag("utf-8-sig", "of text files, such as utf-16, or of some: a.csv=cp1252,*.txt=utf-16", DATA)
    join_regions: bool = flag(False, "read regions such as pt-BR and pt-PT as one language", DATA)


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(ReadingSettings):
    """Which sentence pairs to read."""

    data_path: tuple[str, ...] = flag(
        (), "files, folders, globs or hub datasets (NAME:CONFIG:SPLIT); the paper's data when left out", DATA, CORPUS
    )
    directions: tuple[str, ...] = flag((), "keep only these directions, such as en-de,de-en", DATA)


@dataclass(frozen=True, kw_only=True)
class StatsSettings(CorpusSettings):
    """Count a corpus as training would: pairs and lengths per direction, duplicates, skipped and wrong-script rows."""

    json: bool = flag(False, "print JSON instead of a table", OUTPUT)


FilterName = Literal["duplicates", "length", "script", "language", "similarity"]
FILTERS: tuple[FilterName, ...] = get_args(FilterName)  # cheapest first, which is the order that they run in


@dataclass(frozen=True, kw_only=True)
class CleanSettings(CorpusSettings):
    """Remove duplicate, overlong, wrong-script, wrong-language and misaligned rows, then sample from the rest."""

    output_dir: Path = flag(REQUIRED, "a new or empty folder for the clean corpus, the rejects and the report", NOTHING)
    filters: tuple[FilterName, ...] = flag(FILTERS, "the filters to apply", OUTPUT)
    max_characters: int = flag(2000, "the longest text that either side may have", OUTPUT, at_least=1)
    lid_model: Path | None = flag(None, "a fastText language identifier; else lid.176, downloaded", OUTPUT, FILE)
    max_language_odds: float = flag(
        20.0, "remove text this many times likelier in another language", OUTPUT, at_least=1
    )
    similarity_model: str = flag("sentence-transformers/LaBSE", "a multilingual sentence-transformers model", OUTPUT)
    min_similarity: float = flag(0.6, "the lowest cosine similarity of the two sides", OUTPUT, at_least=-1, at_most=1)
    pairs_per_language: int | None = flag(None, "rows to sample for each pair; the paper: 10000", OUTPUT, at_least=1)
    seed: int = flag(42, "decides the sample", OUTPUT)


@dataclass(frozen=True, kw_only=True)
class FetchSettings(Settings):
    """Download the paper's data or an OPUS corpus, and print where each is. Nothing is overwritten."""

    datasets: tuple[str, ...] = flag(
        (), "paper-train,paper-cs-de,wmt22,flores,lid (the default, unless --opus), or other test sets", OUTPUT
    )
    output_dir: Path | None = flag(None, "gets a copy, which XCONST_DATA can name on an offline machine", NOTHING)
    opus: tuple[str, ...] = flag((), "OPUS corpora as NAME or NAME/RELEASE, such as Tatoeba,Europarl/v8", OUTPUT)
    pairs: tuple[str, ...] = flag((), "the language pairs to get from OPUS, such as en-de,en-fr", OUTPUT)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.opus and not (self.pairs and self.output_dir):
            raise XConstError("--opus needs --pairs, such as en-de, and --output_dir.")
        if self.pairs and not self.opus:
            raise XConstError("--pairs needs --opus, such as Tatoeba.")
