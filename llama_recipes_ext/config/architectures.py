"""The shapes of the encoder-decoder models that `--architecture` trains from scratch."""

import re
from dataclasses import dataclass, replace

from llama_recipes_ext.errors import XConstError

PAPER_WIDTH = 768
T5_TYPES = ("t5", "mt5", "umt5")
PAPER_VOCABULARY = 64_000
_HEAD_WIDTH = 64
_LAYERS = re.compile(r"([1-9]\d{0,2})e([1-9]\d{0,2})d")


@dataclass(frozen=True)
class Architecture:
    encoder_layers: int
    decoder_layers: int
    width: int

    @classmethod
    def parse(cls, name: str, width: int | None = None) -> "Architecture":
        if width and width % _HEAD_WIDTH:
            raise XConstError(f"--model_width must be a multiple of {_HEAD_WIDTH}, not {width}.")
        if name.lower() == "student":
            return replace(STUDENT, width=width or STUDENT.width)
        if not (layers := _LAYERS.fullmatch(name.lower())):
            raise XConstError(
                f"--architecture takes student, or encoder and decoder layers such as 12E6D or 24E12D, not {name!r}."
            )
        return cls(int(layers[1]), int(layers[2]), width or PAPER_WIDTH)

    @property
    def heads(self) -> int:
        """At least four: with fewer, a narrow model is slow to start reading its source."""
        return max(self.width // _HEAD_WIDTH, 4)

    @property
    def peak_rate(self) -> float:
        """Narrower models take larger steps, as under the Transformer's original schedule."""
        return round(5e-4 * (PAPER_WIDTH / self.width) ** 0.5, 6)


STUDENT = Architecture(encoder_layers=9, decoder_layers=2, width=512)
