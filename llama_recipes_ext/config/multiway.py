"""The flags of `xconst data multiway`."""

from dataclasses import dataclass
from pathlib import Path

from llama_recipes_ext.config.data import CorpusSettings
from llama_recipes_ext.config.fields import CORPUS, DATA, FILE, MODEL, NOTHING, OUTPUT, REQUIRED, flag, flags_of
from llama_recipes_ext.config.translation import DecodingSettings, SystemSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.languages.codes import Direction, parse_language, same_language

PAIRS_PER_DIRECTION = 1000


@dataclass(frozen=True, kw_only=True)
class FillingSettings(DecodingSettings, SystemSettings):
    model: str = flag("", "fills the gaps, by translating the English side of en-Y rows into X", OUTPUT, MODEL)
    pairs_per_direction: int = flag(PAIRS_PER_DIRECTION, "most rows that it translates for each", OUTPUT, at_least=1)
    beam_size: int = flag(1, "1 is greedy decoding", OUTPUT, at_least=1, at_most=64)
    guard_model: Path | None = flag(None, "a fastText model for the guard; the run's own, or lid.176", OUTPUT, FILE)
    devices: tuple[str, ...] = flag((), "such as cuda:0,cuda:1; by default every GPU", NOTHING)


@dataclass(frozen=True, kw_only=True)
class MultiwaySettings(FillingSettings, CorpusSettings):
    """Pair the translations of each English sentence with each other: en-de and en-fr rows give de-fr rows.

    With --model, an en-fr row that has no German partner gets a synthetic one, and gives a de-fr pair too.
    """

    output_dir: Path = flag(REQUIRED, "a new or empty folder for the pairs; the same command resumes it", NOTHING)
    directions: tuple[str, ...] = flag((), "write only these directions, such as de-fr,fr-de", OUTPUT)
    pivot: str = flag("en", "the language to join on", OUTPUT)
    max_pairs_per_sentence: int = flag(4, "most rows of one language pair from one pivot sentence", OUTPUT, at_least=1)
    test_path: tuple[str, ...] = flag((), "test sets, by name or path, whose sentences stay out", DATA, CORPUS)

    def __post_init__(self) -> None:
        super().__post_init__()
        pivot = parse_language(self.pivot)
        for direction in map(Direction.parse, self.directions):
            if same_language(pivot, direction.src) or same_language(pivot, direction.tgt):
                raise XConstError(f"--directions names the pairs to write, and {direction} holds the pivot language.")
        for each in () if self.model else flags_of(FillingSettings):
            if each.value_in(self) != each.default:
                raise XConstError(f"--{each.name} needs --model.")
