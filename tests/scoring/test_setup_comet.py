"""The real venv and pip, installing empty stand-in wheels. CI's own `xconst setup-comet` installs the real ones."""

import zipfile
from importlib.metadata import version

import pytest

from llama_recipes_ext.cli import main
from llama_recipes_ext.config.scoring import CometSetupSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.scoring.metrics.comet import environment
from llama_recipes_ext.workflows.setup_comet import setup_comet

TORCH = version("torch").partition("+")[0]


def add_wheel(folder, name, release, module):
    with zipfile.ZipFile(folder / f"{name}-{release}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{release}.dist-info"
        wheel.writestr(f"{module}.py", "")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")


def test_a_failed_setup_is_never_used_and_the_same_command_finishes_it(tmp_path, monkeypatch, capsys):
    wheels, python = tmp_path / "wheels", tmp_path / "cache" / "comet-env" / "bin" / "python"
    wheels.mkdir()
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_CONFIG_FILE": "/dev/null"}.items():
        monkeypatch.setenv(name, value)
    others = [("setuptools", "81.0"), ("pytorch_lightning", "2.9"), ("torchmetrics", "0.10")]
    others += [(name, "1.0") for name in ("transformers", *filter(str.isalpha, environment.REQUIREMENTS))]
    for name, release in [("torch", TORCH), ("torch", "99.0"), *others]:
        add_wheel(wheels, name, release, f"stand_in_for_{name}")
    add_wheel(wheels, "unbabel_comet", "2.2.7", "not_comet")
    with pytest.raises(XConstError, match="No module named 'comet'"):
        setup_comet(CometSetupSettings())
    assert python.exists() and environment.packages(python) == {}

    add_wheel(wheels, "unbabel_comet", "2.2.7", "comet")
    main(["setup-comet"])
    assert capsys.readouterr().out == f"{python}\n"
    assert environment.packages(python)["torch"] == TORCH

    (python.parent / "kept").touch()
    main(["setup-comet"])
    assert "already installed" in capsys.readouterr().err
    with pytest.raises(XConstError, match=f"with torch {TORCH}"):
        setup_comet(CometSetupSettings(torch_version="99.0"))
    assert (python.parent / "kept").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.txt").write_text("chapter one")
    monkeypatch.setenv("XCONST_COMET_PYTHON", str(tmp_path / "mine" / "bin" / "python"))
    with pytest.raises(XConstError, match="holds other files"):
        setup_comet(CometSetupSettings())
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["thesis.txt"]
