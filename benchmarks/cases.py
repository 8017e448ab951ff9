"""What is measured, against what, and the ratio that we aim for."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Case:
    name: str
    model: str  # a key of models.SHAPES, or a model with real weights
    contenders: tuple[str, ...]  # functions in training.py, decoding.py or commands.py
    size: int  # pairs a step, or sentences
    kind: str = "decoding"
    text: str = "wmt22"  # a key of workloads.TEXTS
    beam_size: int = 5
    batch_sizes: tuple[int, ...] = ()  # the baselines are timed at each, and keep their best
    one_at_a_time: bool = False
    use_peft: bool = True
    memory_cap: int | None = None  # GB
    targets: dict[tuple[str, str], float] = field(default_factory=dict)  # (ours, baseline): ratio

    def in_miniature(self) -> "Case":
        return replace(
            self,
            model=f"{self.model.partition('-')[0]}-tiny",
            size=1 if self.text == "paragraphs" else 4,
            batch_sizes=(1, 2)[: len(self.batch_sizes)],
        )


SMALL = "HuggingFaceTB/SmolLM2-135M"
LARGE = "HuggingFaceTB/SmolLM2-1.7B"
_BOTH = ("ours", "generate")
_IN_8_BITS = ("ours", "ours_8bit", "ctranslate2")
_WITH_LLAMA_CPP = (*_IN_8_BITS, "llama_cpp")

CPU = [
    Case(
        "train-lora", SMALL, ("ours", "padded"), 16, "training", batch_sizes=(1, 2), targets={("ours", "padded"): 1.5}
    ),
    Case("beam", SMALL, _IN_8_BITS, 24, text="german", batch_sizes=(2, 4, 12)),
    Case("greedy", SMALL, _WITH_LLAMA_CPP, 96, text="german", beam_size=1, batch_sizes=(12, 24, 48)),
    Case("one-at-a-time", SMALL, _IN_8_BITS, 6, text="german", batch_sizes=(1,), one_at_a_time=True),
    Case("one-greedy", SMALL, _WITH_LLAMA_CPP, 6, text="german", beam_size=1, batch_sizes=(1,), one_at_a_time=True),
    Case("beam-1.7b", LARGE, _IN_8_BITS, 12, text="german", batch_sizes=(2, 6)),
    Case("greedy-1.7b", LARGE, _WITH_LLAMA_CPP, 32, text="german", beam_size=1, batch_sizes=(8, 16)),
    Case("one-at-a-time-1.7b", LARGE, _IN_8_BITS, 3, text="german", batch_sizes=(1,), one_at_a_time=True),
    Case(
        "one-greedy-1.7b", LARGE, _WITH_LLAMA_CPP, 3, text="german", beam_size=1, batch_sizes=(1,), one_at_a_time=True
    ),
    Case("against-generate", SMALL, _BOTH, 24, text="german", batch_sizes=(6, 12)),
    Case("mixed-directions", SMALL, _BOTH, 16, batch_sizes=(2, 4)),
    Case("pivot", SMALL, _BOTH, 12, text="pivot", batch_sizes=(6,)),
    Case("paragraphs", SMALL, _BOTH, 2, text="paragraphs", batch_sizes=(2,)),
    Case("train-full", "qwen-0.5b", ("ours", "padded"), 4, "training", batch_sizes=(2,), use_peft=False),
    Case("commands", SMALL, ("finetune", "translate_one", "evaluate", "evaluate_again"), 8, "commands"),
]

GPU = [
    Case(
        "train-lora",
        "llama-7b",
        ("ours", "ours_fp8", "paper_recipe", "packed_liger"),
        256,
        "training",
        targets={("ours", "paper_recipe"): 12, ("ours", "packed_liger"): 1.3, ("ours_fp8", "packed_liger"): 2},
    ),
    Case("beam", "llama-7b", (*_BOTH, "ours_without_triton"), 2048, batch_sizes=(32, 64), targets={_BOTH: 8}),
    Case(
        "one-at-a-time",
        "llama-7b",
        (*_BOTH, "ours_without_triton"),
        6,
        batch_sizes=(1,),
        one_at_a_time=True,
        targets={_BOTH: 2},
    ),
    Case("train-in-24gb", "llama-7b", ("ours",), 64, "training", memory_cap=24),
    Case("beam-in-24gb", "llama-7b", ("ours",), 256, memory_cap=24),
    Case("train-13b-in-40gb", "llama-13b", ("ours",), 64, "training", memory_cap=40),
    Case("train-full", "qwen-1.5b", ("ours", "packed_liger"), 256, "training", use_peft=False),
    Case("greedy", "llama-7b", _BOTH, 2048, beam_size=1, batch_sizes=(128, 256)),
    Case("paragraphs", "llama-7b", _BOTH, 32, text="paragraphs", batch_sizes=(8,)),
    Case("pivot", "llama-7b", _BOTH, 240, text="pivot", batch_sizes=(48,)),
    Case("beam-13b", "llama-13b", _BOTH, 512, batch_sizes=(32,)),
    Case("commands", "llama-7b", ("finetune", "translate_one", "evaluate", "evaluate_again"), 256, "commands"),
]


class NotInstalled(Exception):
    """A peer that pip does not bring. Its absence is no failure."""


@dataclass(frozen=True)
class Trial:
    """What a contender is given."""

    case: Case
    model: str
    device: str
    repeats: int
    scratch: str


@dataclass(frozen=True)
class Result:
    values: list[float]  # one for each repeat
    unit: str
    note: str = ""
