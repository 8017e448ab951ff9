"""What `--testset` means: a name of ours, one of sacrebleu's, a path or a hub dataset."""

from pathlib import Path

from llama_recipes_ext.config.data import ReadingSettings
from llama_recipes_ext.data.fetching import datasets, sacrebleu_sets
from llama_recipes_ext.data.reading.discovery import find_sources
from llama_recipes_ext.data.reading.grouping import named_direction
from llama_recipes_ext.data.reading.rows import Source
from llama_recipes_ext.data.reading.testset_layouts import Part, published_parts
from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.languages.codes import Direction, without_region
from llama_recipes_ext.languages.regions import languages_of

# name: the data set that is fetched, and the folder within it
_IN_A_LAYOUT = {
    "flores": ("flores", "devtest"),
    "flores-dev": ("flores", "dev"),
    "flores+": ("flores+", "devtest"),
    "flores+-dev": ("flores+", "dev"),
    "ntrex": ("ntrex", ""),
    "wmt24++": ("wmt24++", ""),
}
_OWN = ("wmt22", "paper", *_IN_A_LAYOUT)
_ALSO_CALLED = {
    **dict.fromkeys(["wmt24pp", "google/wmt24pp"], "wmt24++"),
    **dict.fromkeys(["flores-plus", "flores_plus", "openlanguagedata/flores_plus"], "flores+"),
}


def known_name(name: str) -> str | None:
    """A path of the same name comes first."""
    if not name or Path(name).expanduser().exists():
        return None
    own = _ALSO_CALLED.get(name.lower(), name.lower())
    return own if own in _OWN else sacrebleu_sets.listed_name(name)


def short_name(name: str) -> str:
    """For reports and folders."""
    known = known_name(name)
    return known.replace("/", "-") if known else Path(name).absolute().name


def parts_of(name: str, wanted: list[Direction], reading: ReadingSettings) -> list[Part]:
    """`wanted` has no regions."""
    if known := known_name(name):
        return _named(known, wanted)
    path, (repository, _, subset) = Path(name).expanduser(), name.partition(":")
    if subset and known_name(repository) == "wmt24++":
        path = datasets.fetch("wmt24++") / f"{subset.partition(':')[0]}.jsonl"
    if parts := published_parts(path, wanted, name):
        return parts
    if not path.exists() and name.strip("+").replace("-", "").isalnum() and not any(Path().glob(f"{name}.*")):
        hint = did_you_mean(name, [*_OWN, *sacrebleu_sets.names()])
        if hint:
            raise XConstError(f"There is no test set or path {name}.{hint}")
    return _in_named_directions(name, reading)


def _named(name: str, wanted: list[Direction]) -> list[Part]:
    if name not in ("wmt22", "paper"):
        fetched, inside = _IN_A_LAYOUT.get(name, (name, ""))
        return published_parts(datasets.fetch(fetched) / inside, wanted, name)
    parts = _in_named_directions(str(datasets.fetch("wmt22")), ReadingSettings())
    others = [way for way in wanted if all(part.source.languages != (way.src, way.tgt) for part in parts)]
    if name == "paper":
        return parts + (_named("flores", others) if others or not wanted else [])
    beyond = [(way.src, way.tgt) for way in others if str(way) in sacrebleu_sets.pairs_of(name)]
    whole = _named(sacrebleu_sets.WHOLE_WMT22, []) if beyond else []
    return parts + [part for part in whole if part.source.languages in beyond]


def _in_named_directions(name: str, reading: ReadingSettings) -> list[Part]:
    return list(map(_in_named_direction, find_sources([name], reading, split="test")))


def _in_named_direction(source: Source) -> Part:
    direction = named_direction(source.path) if source.format == "aligned" else None
    codes = {without_region(code): code for code in source.languages}
    if direction is None or len(source.paths) != 2 or codes.keys() != languages_of([direction.without_regions()]):
        return Part(source)
    paths = dict(zip(source.languages, source.paths, strict=True))
    src, tgt = codes[without_region(direction.src)], codes[without_region(direction.tgt)]
    return Part(Source("aligned", (paths[src], paths[tgt]), (src, tgt)), directed=True)
