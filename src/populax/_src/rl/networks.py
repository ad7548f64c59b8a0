"""Neural networks. Each holds its weights in one vector, which compiles far faster than an array a layer."""

import itertools
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

_HIDDEN_GAIN = 2**0.5


class Dense(eqx.Module):
    """A perceptron with tanh between its layers. It acts on the last axis, in the precision of its weights.

    Attributes:
        weights: for each layer in turn, its matrix (inputs, outputs) by rows, then its biases.
        sizes: the number of inputs, of units in each hidden layer, and of outputs.
    """

    weights: Any
    sizes: tuple[int, ...] = eqx.field(static=True)

    def __call__(self, signal: Array) -> Array:
        shapes = list(itertools.pairwise(self.sizes))
        ends = np.cumsum([size for inputs, outputs in shapes for size in (inputs * outputs, outputs)])
        parts = jnp.split(self.weights, ends[:-1])
        *batch, width = signal.shape
        signal = signal.reshape(-1, width).astype(self.weights.dtype)
        for depth, (shape, matrix, biases) in enumerate(zip(shapes, parts[::2], parts[1::2], strict=True)):
            signal = (jnp.tanh(signal) if depth else signal) @ matrix.reshape(shape) + biases
        return signal.reshape(*batch, self.sizes[-1])


def dense(generator: np.random.Generator, sizes: Sequence[int], last_gain: float) -> Dense:
    """A new float32 network with orthogonal matrices and no biases. It is made in NumPy, to compile nothing."""
    gains = [_HIDDEN_GAIN] * (len(sizes) - 2) + [last_gain]
    parts = []
    for (inputs, outputs), gain in zip(itertools.pairwise(sizes), gains, strict=True):
        parts += [gain * orthogonal(generator, inputs, outputs).ravel(), np.zeros(outputs)]
    return Dense(np.concatenate(parts, dtype=np.float32), tuple(sizes))


def orthogonal(generator: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """A uniformly random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    basis, triangle = np.linalg.qr(generator.normal(size=(max(rows, columns), min(rows, columns))))
    basis *= np.sign(np.diag(triangle))
    return basis if rows >= columns else basis.T
