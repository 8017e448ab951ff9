"""A COMET checkpoint, run by a worker process in COMET's own environment. What it has judged once is remembered."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from llama_recipes_ext.artifacts.digests import file_digest
from llama_recipes_ext.config.comet import CometSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.files import digest
from llama_recipes_ext.scoring.cache import ScoreCache
from llama_recipes_ext.scoring.metrics.comet import environment
from llama_recipes_ext.scoring.metrics.comet.checkpoint import find_checkpoint

Triple = tuple[str, str, str | None]  # source, translation, reference
# Scores are saved after each request, so an interruption loses at most this many.
REQUEST_SEGMENTS = 1024


class Judgement(NamedTuple):
    score: float  # on COMET's own scale
    errors: Sequence[tuple[str, str]] | None = None  # each one's severity and text, if the model marks them


class CometModel:
    def __init__(self, name: str, settings: CometSettings, store: ScoreCache) -> None:
        self._python = (settings.comet_python or environment.default_python()).absolute()
        installed = environment.packages(self._python)
        if not installed:
            where = f" --env_dir {self._python.parent.parent}" if settings.comet_python else ""
            raise XConstError(f"COMET is not installed at {self._python}. Run: xconst setup-comet{where}")
        self.name, self._checkpoint = name, find_checkpoint(name)
        self._batch_size, self._store = settings.comet_batch_size, store
        self._worker: _Worker | None = None
        hyperparameters = (self._checkpoint.parent.parent / "hparams.yaml").read_bytes()
        content = digest([file_digest(self._checkpoint), hyperparameters])[:12]
        self._identity = f"sha:{content}|version:{installed['unbabel-comet']}"
        self.signature = f"model:{name}|{self._identity}"
        # Loading is the only full check, and a slow one. Once it has passed, a rerun may need no worker at all.
        checked = digest(["needs references", self._identity, self._python, installed])
        if not (known := store.get([checked])):
            store.put(known := {checked: self._started().needs_references})
        self._needs_references: bool = known[checked]

    def check_is_reference_free(self) -> None:
        if self._needs_references:
            self.close()
            raise XConstError(f"{self.name} needs references. Unbabel/wmt22-cometkiwi-da and XCOMET do without.")

    def judge(self, triples: Iterable[Triple]) -> dict[Triple, Judgement]:
        from tqdm import tqdm

        keys = {triple: digest(["judgement", self._identity, triple]) for triple in triples}
        found = self._store.get(keys.values())
        # Sorted by length, batches hold little padding. The longest come first, so memory runs out at once or never.
        missing = sorted((triple for triple in keys if keys[triple] not in found), key=lambda triple: -len(triple[0]))
        with tqdm(total=len(missing), desc="COMET", unit="segment", leave=False, disable=None) as progress:
            for start in range(0, len(missing), REQUEST_SEGMENTS):
                part = missing[start : start + REQUEST_SEGMENTS]
                fresh = {keys[triple]: each for triple, each in zip(part, self._started().ask(part), strict=True)}
                self._store.put(fresh)
                found |= fresh
                progress.update(len(part))
        return {triple: Judgement(*found[key]) for triple, key in keys.items()}

    def close(self) -> None:
        if self._worker:
            self._worker.stop()

    def _started(self) -> "_Worker":
        if not (self._worker and self._worker.running):
            self._worker = _Worker(self._python, self._checkpoint, self._batch_size)
        return self._worker


class _Worker:
    """worker.py, which answers each line of JSON with one line. It ends when its input does."""

    def __init__(self, python: Path, checkpoint: Path, batch_size: int) -> None:
        variables = os.environ | {"HF_HUB_OFFLINE": "1", "TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1"}
        variables.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
        command = [str(python), "-I", str(environment.WORKER), str(checkpoint), str(batch_size)]
        self._resources = ExitStack()
        self._log = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process: Any = self._resources.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, env=variables)
        )
        self.needs_references = bool(self.ask([]))

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def ask(self, triples: list[Triple]) -> Any:
        try:
            with suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps(triples).encode() + b"\n")
                self._process.stdin.flush()
            if not (answer := self._process.stdout.readline()):
                raise XConstError(f"COMET failed: {self._last_words()}")
        except BaseException:
            self.stop()
            raise
        return json.loads(answer)

    def stop(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._resources.close()

    def _last_words(self) -> str:
        status = self._process.wait()
        if status < 0:
            return f"its process was ended by signal {-status}, perhaps for want of memory."
        self._log.seek(0)
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
