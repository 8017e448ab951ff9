"""Getting one file over HTTP, whole and checked, and reading files out of an archive."""

import hashlib
import logging
import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.request import Request, urlopen

from tqdm import tqdm

from llama_recipes_ext.errors import DownloadError
from llama_recipes_ext.files import atomic

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 15
_ATTEMPTS = 4
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Remote:
    url: str
    checksum: str | None = None  # "sha256:..." or "md5:..."


def download(remote: Remote, path: Path) -> Path:
    """`path` appears only once it is whole and its checksum is right, so one that exists is not fetched again."""
    if not path.exists():
        logger.info("Downloading %s", remote.url)
        with atomic(path) as partial:
            partial.touch()
            # `any` stops at the first attempt that reaches the end.
            if not any(_receive_rest(remote.url, partial) for _ in range(_ATTEMPTS)):
                raise DownloadError(f"The download of {remote.url} broke off {_ATTEMPTS} times.")
            _verify(remote, partial)
    return path


def tar_members(archive: Path, wanted: Callable[[str], object]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each wanted plain file. Nothing is unpacked, so no name or link can lead elsewhere."""
    with tarfile.open(archive) as tar:
        for member in tar:
            name = member.name.removeprefix("./")
            if member.isfile() and wanted(name) and (stream := tar.extractfile(member)):
                yield name, stream.read()


def _receive_rest(url: str, partial: Path) -> bool:
    """Add what `partial` lacks. False when the connection was cut before the end."""
    with _connect(url, partial.stat().st_size) as response:
        resumed = response.status == HTTPStatus.PARTIAL_CONTENT
        progress = tqdm(total=response.length, unit="B", unit_scale=True, leave=False, disable=None)
        with partial.open("ab" if resumed else "wb") as file, progress:
            while block := _read_block(response):
                progress.update(file.write(block))
        # http.client ends a short body quietly; `length` is what the server still owes.
        return block is not None and not response.length


def _connect(url: str, start: int) -> HTTPResponse:
    headers = {"User-Agent": "xconst"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        return urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS)
    except (OSError, HTTPException) as error:
        raise DownloadError(f"Could not download {url}: {getattr(error, 'reason', error)}.") from None


def _read_block(response: HTTPResponse) -> bytes | None:
    try:
        return response.read1(_BLOCK_BYTES)
    except (OSError, HTTPException):
        return None


def _verify(remote: Remote, path: Path) -> None:
    if remote.checksum is None:
        return
    algorithm, expected = remote.checksum.split(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()
    if found != expected:
        raise DownloadError(f"{remote.url} has {algorithm} {found}, not {expected}, and was discarded.")
