"""What the commands share that have a model make training pairs."""

from collections.abc import Mapping

from llama_recipes_ext.reporting.formats import counts_table

KEPT = "kept"
REQUESTS_IN_A_PART = 16_384  # enough to keep the batches of eight GPUs full


def outcomes_table(title: str, counts: Mapping[str, Mapping[str, int]]) -> str:
    """How many translations of each direction were kept, and how many had each fault."""
    outcomes = [KEPT, *sorted({outcome for row in counts.values() for outcome in row} - {KEPT})]
    rows = {name: {outcome: row.get(outcome, 0) for outcome in outcomes} for name, row in counts.items()}
    return counts_table(title, "Direction", rows)
