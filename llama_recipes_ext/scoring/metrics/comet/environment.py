"""COMET's own Python environment. unbabel-comet needs an older transformers than the rest of the toolkit."""

import logging
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import build_lock, cache_dir, remove

logger = logging.getLogger(__name__)

COMET = "unbabel-comet==2.2.7"
# What it imports. Its own list asks for a numpy and a protobuf that have no builds for today's Python.
REQUIREMENTS = (
    *("entmax", "numpy", "pandas", "protobuf", "sacrebleu", "scipy", "sentencepiece"),
    "pytorch-lightning>=2.6.6,<3",  # refuses a checkpoint that names code to run
    "setuptools<82",  # the last with pkg_resources
    "torchmetrics<0.11",
    "transformers<5",
)
WORKER = Path(__file__).with_name("worker.py")
# An environment cannot be moved once built, so this file, not a temporary name, says that one is not whole yet.
UNFINISHED = "xconst-setup-unfinished"
_LIST_PACKAGES = "import importlib.metadata as m\nfor d in m.distributions(): print(d.metadata['Name'], d.version)"


def default_python() -> Path:
    """Not resolved: a virtual environment's Python is a link that leads out of it."""
    return Path(os.environ.get("XCONST_COMET_PYTHON") or python_in(cache_dir() / "comet-env")).expanduser().absolute()


def python_in(folder: Path) -> Path:
    return folder / "bin" / "python"


def packages(python: Path) -> dict[str, str]:
    """The versions installed for a Python that has unbabel-comet. Nothing for any other, or for a missing one."""
    if not shutil.which(python) or (python.parent.parent / UNFINISHED).exists():
        return {}
    listing = subprocess.run([python, "-I", "-c", _LIST_PACKAGES], capture_output=True, text=True, check=False)
    rows = (line.partition(" ") for line in listing.stdout.splitlines())
    found = {name.lower().replace("_", "-"): release for name, _, release in rows}
    return found if {"unbabel-comet", "torch"} <= found.keys() else {}


def set_up(folder: Path, torch_version: str | None, base_python: Path | None) -> None:
    """Build the environment, unless it is there. One that was interrupted is built again from the start."""
    if not (installed := packages(python_in(folder))):
        with build_lock(folder):
            if not (installed := packages(python_in(folder))):
                return _build(folder, torch_version or _release(version("torch")), base_python or Path(sys.executable))
    if torch_version not in (None, installed["torch"], _release(installed["torch"])):
        raise XConstError(f"{folder} has COMET with torch {installed['torch']}. Remove it, or give another --env_dir.")
    logger.info("COMET is already installed in %s.", folder)


def _build(folder: Path, torch_version: str, base_python: Path) -> None:
    marker, python = folder / UNFINISHED, python_in(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not marker.exists():
        raise XConstError(f"{folder} holds other files, and no COMET. Remove it, or give another --env_dir.")
    marker.touch()
    for entry in set(folder.iterdir()) - {marker}:
        remove(entry)
    logger.info("Installing COMET with torch %s in %s. This takes a few minutes.", torch_version, folder)
    install = ["pip", "install", "--quiet", "--no-compile", "--no-input", "--retries", "2"]
    _run("Making the environment", base_python, "-m", "venv", str(folder))
    _run("pip install", python, "-m", *install, f"torch=={torch_version}", *REQUIREMENTS)
    _run("pip install", python, "-m", *install, "--no-deps", COMET)
    _run("Importing comet", python, "-W", "ignore", str(WORKER))
    marker.unlink()


def _run(step: str, python: Path, *arguments: str) -> None:
    result = subprocess.run([python, "-I", *arguments], capture_output=True, text=True, check=False)
    if result.returncode:
        ending = "\n".join(result.stderr.splitlines()[-12:])
        raise XConstError(f"{step} failed. Run xconst setup-comet again once this is mended:\n{ending}")


def _release(torch_version: str) -> str:
    """2.16.0 for 2.16.0+cpu: PyPI has no builds with such a suffix."""
    return torch_version.partition("+")[0]
