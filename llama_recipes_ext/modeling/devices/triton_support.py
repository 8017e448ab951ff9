"""Whether our Triton kernels can run."""

import logging
import os
from functools import cache

import torch

logger = logging.getLogger(__name__)
SWITCH = "XCONST_TRITON"  # 0 turns them off


@cache
def has_triton(device: torch.device) -> bool:
    """It needs Ampere or later, and a C compiler with Python's headers, which only a trial shows."""
    if os.environ.get(SWITCH) == "0":
        return False
    if device.type != "cuda" or torch.version.hip or torch.cuda.get_device_capability(device)[0] < 8:
        return False
    try:
        from llama_recipes_ext.modeling.fused.kernels import gated

        gated(torch.ones(1, 32, device=device))
    except Exception as error:  # each missing part has its own kind
        logger.warning(f"Decoding is slower without Triton, which does not run here: {error}")
        return False
    return True
