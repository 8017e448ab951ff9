"""Find the command, read its flags, run it, and turn what users can fix into one line on standard error."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from llama_recipes_ext.config.command_line import parse_flags
from llama_recipes_ext.config.commands import COMMANDS
from llama_recipes_ext.errors import XConstError, did_you_mean
from llama_recipes_ext.processes import end_with_parent


def main(words: Sequence[str] | None = None) -> None:
    _log_to_stderr()
    # torch's idle threads would spin for milliseconds, on cores that their busy partners are waiting for.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    gc.set_threshold(20_000)  # importing torch and transformers makes many objects, and little garbage
    atexit.register(_skip_last_collection)
    if "TORCHELASTIC_RUN_ID" in os.environ:  # ranks would outlive a torchrun that was killed
        end_with_parent()
    try:
        _dispatch(list(sys.argv[1:] if words is None else words))
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except (XConstError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def _skip_last_collection() -> None:
    """Python would search all that torch has made for garbage, only to exit. Triton reports what is left as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _dispatch(words: list[str]) -> None:
    name = next((name for name in COMMANDS if words[: len(name.split())] == name.split()), None)
    if words == ["--version"]:
        print(f"xconst {version('xconst')}")
        return
    if name is None:
        if set(words) <= {"-h", "--help", "help", "data"}:
            print(_usage())
            return
        typed = " ".join(words[: 2 if words[0] == "data" else 1])
        raise XConstError(f"There is no command {typed!r}.{did_you_mean(typed, COMMANDS)} See xconst --help.")
    settings = parse_flags(COMMANDS[name].settings, words[len(name.split()) :], f"xconst {name}")
    COMMANDS[name].workflow(settings)


def _usage() -> str:
    rows = "\n".join(f"  {name:<15}{command.summary}" for name, command in COMMANDS.items())
    return f"usage: xconst COMMAND [--flag value ...]\n\n{rows}\n\nxconst COMMAND --help lists a command's flags."


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _log_to_stderr() -> None:
    logger = logging.getLogger("llama_recipes_ext")
    logger.handlers = [_StderrHandler()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.propagate = False
