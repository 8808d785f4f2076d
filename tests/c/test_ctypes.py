"""The C interface from a language that knows no op: a binding made of what the library describes.

NumPy is the reference.
"""

import ctypes as c
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ACCY_TEST_BUILD", ROOT / "build"))
HEADER = (ROOT / "include/accy/accy.h").read_text()
CONSTANTS = {name: int(value) for name, value in re.findall(r"ACCY_(\w+) = (-?\d+)", HEADER)}
TYPES = {CONSTANTS[name]: np.dtype(code) for name, code in
         [("BOOL", "?"), ("I32", "i4"), ("I64", "i8"), ("F32", "f4"), ("F64", "f8"),
          ("C64", "c8")]}  # fmt: skip
CODES = {dtype: code for code, dtype in TYPES.items()}

library = c.CDLL(str(BUILD / "lib/libaccy_c.so.1"))
library.accy_error_message.restype = library.accy_version.restype = c.c_char_p
library.accy_op_count.restype = c.c_size_t
size, text, i32, i64 = c.c_size_t, c.c_char_p, c.c_int32, c.c_int64


def struct(**fields):
    class Struct(c.Structure):
        _fields_ = (("struct_size", size), *fields.items())

        def __init__(self, **values):
            super().__init__(c.sizeof(self), **values)

    return Struct


DtypeInfo = struct(name=text, block_elements=i32, block_bytes=i32)
OpInfo = struct(name=text, summary=text, field_count=size)
FieldInfo = struct(
    name=text, help=text, default_text=text, choices=c.POINTER(text), choice_count=i32, kind=i32
)
Tensor = struct(
    data=c.c_void_p, dtype=i32, rank=i32, shape=c.POINTER(i64), strides=c.POINTER(i64), device=i32
)
Output = struct(bytes=size, dtype=i32, rank=i32, shape=i64 * 64)


class AccyError(Exception):
    pass


def call(name, *arguments):
    if status := getattr(library, f"accy_{name}")(*arguments):
        raise AccyError(status, library.accy_error_message().decode())


def describe(what, info, *indices):
    call(f"describe_{what}", *indices, c.byref(info))
    return info


def describe_ops():
    for op in range(library.accy_op_count()):
        info = describe("op", OpInfo(), size(op))
        indices = range(info.field_count)
        fields = [describe("field", FieldInfo(), size(op), size(i)) for i in indices]
        yield info.name.decode(), {field.name.decode(): field for field in fields}


OPS = dict(describe_ops())


def integers(values):
    return (i64 * len(values))(*values)


def tensors_of(arrays):
    tensors = [
        Tensor(
            data=array.ctypes.data,
            dtype=CODES[array.dtype],
            rank=array.ndim,
            shape=integers(array.shape),
            strides=integers([stride // array.itemsize for stride in array.strides]),
        )
        for array in arrays
    ]
    return (Tensor * len(tensors))(*tensors), size(len(tensors))


def set_field(op, field, value):
    if field.kind == CONSTANTS["FIELD_INTS"]:
        call("op_set_ints", op, field.name, integers(value), size(len(value)))
    elif isinstance(value, str):
        call("op_set_text", op, field.name, value.encode())
    elif isinstance(value, complex):
        call("op_set_complex", op, field.name, c.c_double(value.real), c.c_double(value.imag))
    elif isinstance(value, float):
        call("op_set_real", op, field.name, c.c_double(value))
    else:
        call("op_set_int", op, field.name, i64(value))


def compute(name, *inputs, **fields):
    op, outputs, count = c.c_void_p(), (Output * 4)(Output()), size()
    call("op_create", name.encode(), c.byref(op))
    try:
        for field, value in fields.items():
            set_field(op, OPS[name][field], value)
        call("outputs_of", op, *tensors_of(inputs), -1, outputs, size(4), c.byref(count))
        results = [np.zeros(o.shape[: o.rank], TYPES[o.dtype]) for o in outputs[: count.value]]
        call("run", None, op, *tensors_of([*inputs, *results]), None)
    finally:
        library.accy_op_destroy(op)
    return results


def command(*arguments):
    return subprocess.check_output([BUILD / "bin/accy", *arguments], text=True)


X = np.random.default_rng(1).permutation(24).reshape(4, 6).astype(np.float32)
ROWS = np.array([0, 3, 3], np.int64)
CALLS = [
    ("copy", [X.T], {}, [X.T]),
    ("scan", [X[::-1]], {"axis": 0, "combine": "max"}, [np.maximum.accumulate(X[::-1])]),
    ("matmul", [X, X.T], {"alpha": 0.5}, [X @ X.T / 2]),
    ("syrk", [X], {"uplo": "full", "trans": True}, [X.T @ X]),
    ("matmul", [X, X.T], {"alpha": 2 - 1j}, [X @ X.T * (2 - 1j)]),
    ("herk", [X + 1j], {"uplo": "full"}, [(X + 1j) @ (X - 1j).T]),
    ("sort", [X], {"descending": True}, [-np.sort(-X)]),
    ("argsort", [X], {}, [X.argsort()]),
    ("topk", [X], {"k": 2, "smallest": True}, [np.sort(X)[:, :2], X.argsort()[:, :2]]),
    ("matmul-topk", [X[0], X.T], {"k": 4}, [-np.sort(-X @ X[0]), np.argsort(-X @ X[0])]),
    ("map", [X, X[0]], {"expression": "e0 * e1"}, [X * X[0]]),
    ("reduce", [X], {"axes": [0]}, [X.sum(0)]),
    ("einsum", [X, X], {"equation": "ij,kj->ki", "strategy": "greedy"}, [X @ X.T]),
    ("gather", [X, ROWS], {}, [X[ROWS]]),
    ("segment-sum", [X, ROWS], {}, [np.stack([X[:3].sum(0), 0 * X[0]])]),
    ("attention", [X, X, X], {"scale": 0.0}, [np.tile(X.mean(0), (4, 1))]),
    ("attention", [X, X, X, ROWS[:1] + 1], {"lengths": True}, [np.tile(X[0], (4, 1))]),
    ("search-sorted", [ROWS, ROWS], {"right": True}, [np.array([1, 3, 3])]),
    ("take-along-axis", [X, X.argsort()], {}, [np.sort(X)]),
    ("compact", [X[0], X[0] >= 0], {}, [X[0], np.int64(6)]),
]


@pytest.mark.parametrize(("name", "inputs", "fields", "expected"), CALLS, ids=[k[0] for k in CALLS])
def test_an_op_gives_numpys_result(name, inputs, fields, expected):
    for ours, theirs in zip(compute(name, *inputs, **fields), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_a_scalar_keeps_all_64_bits():
    one = np.ones((1, 1), np.int64)
    assert compute("matmul", one, one, alpha=2**62 + 1)[0].item() == 2**62 + 1


def test_an_error_is_a_code_and_a_message():
    with pytest.raises(AccyError, match=r"\(1, .accy matmul: .*f32\[4, 6\]"):
        compute("matmul", X, X)


def test_every_op_of_the_command_is_described_with_its_fields():
    listed = command("run", "--help").partition("Ops:")[2]
    assert set(re.findall(r"^  (\S+)", listed, re.MULTILINE)) == set(OPS)
    assert all(field.help for fields in OPS.values() for field in fields.values())

    uplo = OPS["syrk"]["uplo"]
    assert uplo.choices[: uplo.choice_count] == [b"lower", b"upper", b"full"]
    for op, name, kind, default in [
        ("syrk", "uplo", "CHOICE", b"lower"),
        ("syrk", "alpha", "SCALAR", b"1"),
        ("attention", "scale", "SCALAR", b"none"),
        ("scan", "axis", "INT", b"-1"),
        ("scan", "combine", "TEXT", b"sum"),
        ("scan", "reverse", "BOOL", b"false"),
        ("reduce", "axes", "INTS", b""),
    ]:
        field = OPS[op][name]
        assert (field.kind, field.default_text) == (CONSTANTS[f"FIELD_{kind}"], default)


def test_the_header_has_a_constant_for_every_type():
    types = [describe("dtype", DtypeInfo(), code) for code in range(library.accy_dtype_count())]
    assert [CONSTANTS[info.name.decode().upper()] for info in types] == list(range(len(types)))
    assert all(types[code].block_bytes == dtype.itemsize for code, dtype in TYPES.items())


def test_the_library_has_the_commands_version_and_exactly_the_headers_functions():
    assert library.accy_version().decode() in command("--version").split()
    symbols = ["nm", "-D", "--defined-only", "--format=just-symbols", library._name]
    exported = subprocess.check_output(symbols, text=True).split()
    assert set(exported) == set(re.findall(r"^\w.* (accy_\w+)\(", HEADER, re.MULTILINE))
