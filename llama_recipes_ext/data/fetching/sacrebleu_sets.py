"""The test sets that sacrebleu knows, written out by sacrebleu itself and stored under WMT's file names.

That runs in a process of its own, with a scratch folder: sacrebleu exits on a bad checksum, and takes a half-written
download for a whole one the next time.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from llama_recipes_ext.errors import DownloadError

WHOLE_WMT22 = "wmt22-all"  # since our wmt22 has the paper's eight directions


def names() -> list[str]:
    return [*_catalogue(), WHOLE_WMT22]


def listed_name(name: str) -> str | None:
    return next((listed for listed in names() if listed.lower() == name.lower()), None)


def pairs_of(name: str) -> list[str]:
    return list(_catalogue()[name].langpairs)


def own_folder() -> Path:
    """Where the sacrebleu command keeps what it has downloaded."""
    return Path(os.environ.get("SACREBLEU", Path.home() / ".sacrebleu"))


def build(name: str, folder: Path) -> None:
    name = "wmt22" if name == WHOLE_WMT22 else name
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if (earlier := own_folder() / name / "raw").is_dir():
            shutil.copytree(earlier, Path(scratch, name, "raw"))
        command = [sys.executable, "-m", __name__, name, str(folder)]
        done = subprocess.run(command, env=os.environ | {"SACREBLEU": scratch}, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise DownloadError(f"sacrebleu could not supply {name}: {cause.rstrip('.')}.")


def _catalogue() -> dict[str, Any]:
    from sacrebleu.dataset import DATASETS

    return dict(DATASETS)


def _write_out(name: str, folder: Path) -> None:
    testset = _catalogue()[name]
    for pair in testset.langpairs:
        src, _, tgt = pair.partition("-")
        shutil.copyfile(testset.get_source_file(pair), folder / f"test.{pair}.src.{src}")
        for number, path in enumerate(testset.get_reference_files(pair)):
            shutil.copyfile(path, folder / f"test.{pair}.ref.{number:02}.{tgt}")


if __name__ == "__main__":
    _write_out(sys.argv[1], Path(sys.argv[2]))
