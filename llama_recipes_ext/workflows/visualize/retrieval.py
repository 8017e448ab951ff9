"""How close a model puts the translations of one sentence."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from llama_recipes_ext.languages.codes import Direction

Vectors = NDArray[np.float32]  # [languages, sentences, width]
_COSINES_AT_ONCE = 2**22


def retrieval_accuracy(vectors: Vectors, languages: Sequence[str]) -> dict[Direction, float]:
    """The percentage of sentences whose nearest neighbour in the other language, by cosine, is their translation."""
    # In float64, because the cosines of a poorly trained model differ only in their last digits.
    units = vectors.astype(np.float64)
    units /= np.maximum(np.linalg.norm(units, axis=-1, keepdims=True), 1e-12)
    truth = np.arange(vectors.shape[1])
    return {
        Direction(src, tgt): 100 * float(np.mean(_nearest(queries, candidates) == truth))
        for (src, queries), (tgt, candidates) in permutations(zip(languages, units, strict=True), 2)
    }


def _nearest(queries: NDArray[np.float64], candidates: NDArray[np.float64]) -> NDArray[np.intp]:
    """Of equal candidates the first, which rounding would otherwise choose among."""
    distinct, places = np.unique(candidates, axis=0, return_index=True)
    size = max(_COSINES_AT_ONCE // len(candidates), 1)
    blocks = (queries[start : start + size] for start in range(0, len(queries), size))
    return places[np.concatenate([(block @ distinct.T).argmax(axis=1) for block in blocks])]


def tsne(vectors: Vectors) -> Vectors:
    """The same, two wide. All languages are laid out together."""
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    flat = vectors.reshape(-1, vectors.shape[-1])
    layout = TSNE(perplexity=min(30, (len(flat) - 1) / 3), init="pca", random_state=0)
    with threadpool_limits(1):  # t-SNE magnifies rounding, and the order of its sums depends on the threads
        return np.asarray(layout.fit_transform(flat), np.float32).reshape(*vectors.shape[:2], 2)
