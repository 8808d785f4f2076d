"""NumPy's other ways to write a contraction, as equations."""

import operator
import string
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from accy._exchange import shape_of

# In the order of NumPy's numbered labels.
LABELS = string.ascii_uppercase + string.ascii_lowercase


def term(labels: Iterable[Any]) -> str:
    def letter(label: Any) -> str:
        if not 0 <= operator.index(label) < len(LABELS):
            raise ValueError(f"accy einsum: the label {label} is not from 0 to {len(LABELS) - 1}")
        return LABELS[label]

    return "".join("..." if label is Ellipsis else letter(label) for label in labels)


def from_sublists(arguments: Sequence[Any]) -> tuple[str, tuple[Any, ...]]:
    """The equation and the operands of `operand, labels, operand, labels, ...[, labels]`."""
    pairs = len(arguments) // 2
    inputs = ",".join(term(labels) for labels in arguments[1::2])
    output = f"->{term(arguments[-1])}" if len(arguments) % 2 and pairs else ""
    return inputs + output, tuple(arguments[: 2 * pairs : 2])


def for_transpose(a: Any, axes: Sequence[int] | None) -> str:
    rank = len(shape_of(a))
    order = range(rank)[::-1] if axes is None else normalize_axis_tuple(axes, rank)
    if len(order) != rank:
        raise ValueError(f"accy transpose: {len(order)} axes are given for {rank}")
    return f"{term(range(rank))}->{term(order)}"


def for_dot(a: Any, b: Any) -> str:
    a_rank, b_rank = len(shape_of(a)), len(shape_of(b))
    return for_tensordot(a, b, (-1, max(b_rank - 2, 0)) if a_rank and b_rank else 0, "dot")


def for_tensordot(a: Any, b: Any, axes: Any, name: str = "tensordot") -> str:
    a_shape, b_shape = shape_of(a), shape_of(b)
    a_axes, b_axes = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    a_axes = normalize_axis_tuple(a_axes, len(a_shape))
    b_axes = normalize_axis_tuple(b_axes, len(b_shape))
    # Einsum would broadcast a size of 1.
    if [a_shape[axis] for axis in a_axes] != [b_shape[axis] for axis in b_axes]:
        raise ValueError(
            f"accy {name}: axes {a_axes} of shape {tuple(a_shape)} "
            f"do not match axes {b_axes} of shape {tuple(b_shape)}"
        )
    if len(a_shape) + len(b_shape) > len(LABELS):
        raise ValueError(f"accy {name}: the limit is {len(LABELS)} axes in all")
    left, right = LABELS[: len(a_shape)], LABELS[len(a_shape) : len(a_shape) + len(b_shape)]
    output = left + right
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        output = output.replace(left[a_axis], "").replace(right[b_axis], "")
        right = right.replace(right[b_axis], left[a_axis])
    return f"{left},{right}->{output}"
