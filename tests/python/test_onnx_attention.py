"""accy.attention on the Attention cases of the `onnx` package, whose reference gives the results.

Only Y is compared. The other outputs are copies of inputs, or the scores, which accy never stores.
"""

import os
import warnings

import accy
import numpy as np
import pytest
from numpy.testing import assert_allclose

onnx = pytest.importorskip("onnx")


def load_cases():
    # Importing one op's file makes its cases. collect_testcases would make those of every op.
    from onnx.backend.test.case import node

    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import attention  # noqa: F401
    return [case for case in node._NodeTestCases if "_expanded" not in case.name]


CASES = load_cases()
# Most cases compile a kernel of their own.
CHOSEN = CASES if os.environ.get("ACCY_TEST_FULL") else CASES[::7]


def in_heads(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) if x.ndim == 3 else x


def onnx_attention(q, k, v, mask=None, past_k=None, past_v=None, lengths=None, **attributes):
    flat = q.ndim == 3
    q = in_heads(q, attributes.pop("q_num_heads", None))
    key_heads = attributes.pop("kv_num_heads", None)
    k, v = in_heads(k, key_heads), in_heads(v, key_heads)
    # The key that the first query lines up with.
    offset = 0 if lengths is None else lengths.reshape(-1, 1, 1, 1) - q.shape[2]
    if past_k is not None:
        offset = past_k.shape[2]
        k, v = np.concatenate([past_k, k], 2), np.concatenate([past_v, v], 2)

    score, extras = "x", []

    def extra(value):
        extras.append(value)
        return f"e{len(extras) - 1}"

    if cap := attributes.pop("softcap", 0):
        score = f"{extra(cap)} * tanh(x / e0)"
    if mask is not None:
        hidden = False if mask.dtype == bool else -np.inf
        rest = np.full((*mask.shape[:-1], k.shape[2] - mask.shape[-1]), hidden, mask.dtype)
        name = extra(np.concatenate([mask, rest], -1))
        score = f"({name} ? {score} : -inf)" if mask.dtype == bool else f"({score} + {name})"

    causal = bool(attributes.pop("is_causal", 0))
    left, right = (attributes.pop(f"{side}_window_size", -1) for side in ["left", "right"])
    if causal and lengths is None:
        if offset + q.shape[2] <= k.shape[2]:
            lengths = offset + q.shape[2]  # which lines the queries up as ONNX does
        else:
            causal, right = False, 0
    if max(left, right) >= 0:
        ahead = f"d = index(-1) - index(-2) - {extra(np.int16(offset))}"
        least, most = (extra(np.int16(size if size >= 0 else 9999)) for size in [left, right])
        score = f"{ahead}; d >= -{least} && d <= {most} ? {score} : -inf"

    options = {"scale": attributes.pop("scale", None), "causal": causal, "lengths": lengths}
    assert set(attributes) <= {"softmax_precision", "qk_matmul_output_mode"}
    y = accy.attention(q, k, v, score=score if extras else "", extras=extras, **options)
    return y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1) if flat else y


def test_there_are_cases():
    assert len(CASES) > 60


@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: case.name.removeprefix("test_attention_"))
def test_onnx_case(case):
    (node,) = case.model.graph.node
    ((given, (expected, *_)),) = case.data_sets
    arrays = iter(given)
    inputs = [next(arrays) if name else None for name in node.input]
    attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    ours = onnx_attention(*inputs, **attributes)
    assert ours.shape == expected.shape
    # ONNX's reference rounds every step to the inputs' type.
    tolerance = {"float16": 3e-3, "bfloat16": 2e-2}.get(inputs[0].dtype.name, 1e-5)
    assert_allclose(ours.astype(float), expected.astype(float), rtol=tolerance, atol=tolerance / 10)
