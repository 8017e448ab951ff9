"""`make gpu-kit`: a folder from which the GPU check runs where there is only torch, transformers and peft."""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cases import SMALL
from benchmarks.offline import ASSETS, DATA, LLAMA_TOKENIZER, QWEN_TOKENIZER, WHEELS
from llama_recipes_ext import files
from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.fields import NOTHING, OUTPUT, Settings, flag
from llama_recipes_ext.config.training import PAPER_MODEL
from llama_recipes_ext.data.fetching.datasets import fetch
from llama_recipes_ext.documents.lines import read_lines
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.loading import load_tokenizer

ROOT = Path(__file__).parents[1]
# All that the check imports, and that torch, transformers and peft do not bring along.
PACKAGES = (
    *("langcodes", "language_data", "marisa-trie", "fasttext-community", "defusedxml", "sentencex", "sentencepiece"),
    *("babel", "openpyxl", "et-xmlfile"),
    *("sacrebleu", "portalocker", "colorama", "lxml", "tabulate", "liger-kernel", "fire", "termcolor"),
    *("pytest", "iniconfig", "pluggy", "pygments", "pytest-xdist", "execnet", "hypothesis", "sortedcontainers"),
)
_SOURCES = ("llama_recipes_ext", "benchmarks", "tests", "finetuning.py", "pyproject.toml", "requirements.txt")
# By data set: its files, and one line in how many is kept.
_SLICES = {
    "paper-train": (r"[^/]+", 20),
    "wmt22": (r"[^/]+", 3),
    "flores": (r"devtest/(eng_Latn|ces_Latn|deu_Latn|rus_Cyrl|zho_Hans)\.devtest", 10),
}


@dataclass(frozen=True, kw_only=True)
class KitSettings(Settings):
    """Gather what the GPU check needs on a machine without a network."""

    python_version: str = flag(f"{sys.version_info.major}.{sys.version_info.minor}", "that machine's Python", OUTPUT)
    machine: str = flag("x86_64", "its processor: x86_64 or aarch64", OUTPUT)
    llama_tokenizer: str = flag(PAPER_MODEL, "a name or a folder", OUTPUT)
    qwen_tokenizer: str = flag(SMALL, "any byte-level tokenizer", OUTPUT)
    output_dir: Path = flag(Path("outputs/gpu-kit"), "a new folder", NOTHING)


def main(settings: KitSettings) -> None:
    if settings.output_dir.exists():
        raise XConstError(f"{settings.output_dir} exists, and may hold results. Remove it, or give --output_dir.")
    with files.atomic(settings.output_dir) as kit:
        kit.mkdir()
        copy_sources(kit)
        pack_assets(settings, kit / ASSETS)
        _download_wheels(settings, kit / WHEELS)
    size = sum(path.stat().st_size for path in settings.output_dir.rglob("*") if path.is_file())
    print(
        f"{settings.output_dir} holds {size / 1e6:.1f} MB. Copy it, and inside it run: python -m benchmarks.gpu_check"
    )


def copy_sources(kit: Path) -> None:
    for source in (ROOT / name for name in _SOURCES):
        if source.is_dir():
            shutil.copytree(source, kit / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, kit)


def pack_assets(settings: KitSettings, archive: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:xz") as packed:
        load_tokenizer(settings.llama_tokenizer).save_pretrained(Path(scratch, LLAMA_TOKENIZER))
        load_tokenizer(settings.qwen_tokenizer).save_pretrained(Path(scratch, QWEN_TOKENIZER))
        for name, (pattern, stride) in _SLICES.items():
            whole = fetch(name)
            for path in filter(Path.is_file, whole.rglob("*")):
                if re.fullmatch(pattern, path.relative_to(whole).as_posix()):
                    kept = list(read_lines(path))[::stride]
                    files.write_text(Path(scratch, DATA, path.relative_to(whole.parent)), "\n".join(kept) + "\n")
        packed.add(scratch, ".")


def _download_wheels(settings: KitSettings, folder: Path) -> None:
    # torch's own wheels need glibc 2.28, so the machine has it.
    platforms = [
        f"--platform=manylinux{tag}_{settings.machine}" for tag in ("2014", *(f"_2_{n}" for n in range(17, 29)))
    ]
    options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={settings.python_version}", *platforms]
    if subprocess.run([sys.executable, "-m", "pip", "download", *options, "--dest", folder, *PACKAGES]).returncode:
        raise XConstError(f"pip did not find every wheel for Python {settings.python_version} on {settings.machine}.")


if __name__ == "__main__":
    try:
        main(parse_flags(KitSettings, sys.argv[1:], "python -m benchmarks.gpu_kit"))
    except XConstError as error:
        sys.exit(f"error: {error}")
