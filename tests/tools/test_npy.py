"""Reading and writing .npy files. Copy shows what accy read, and NumPy says what it should have."""

import io
import pickle
import re
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
MATRIX = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


def saved(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(text, data=b"", version=1):
    header = text.encode()
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def described(descr="'<f4'", shape="(2, 3)", order="False"):
    text = f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n"
    return with_header(text, MATRIX.tobytes())


def archive():
    stream = io.BytesIO()
    np.savez(stream, x=MATRIX)
    return stream.getvalue()


@pytest.mark.parametrize("code", TYPES)
def test_every_type_in_either_byte_order(accy, code):
    bits = np.random.default_rng(1).integers(0, 2 if code == "?" else 256, 240, np.uint8)
    x = bits.view(code).reshape(2, 3, -1)
    for order in "<>":
        swapped = x.astype(x.dtype.newbyteorder(order))
        result = accy.compute("copy", swapped)
        assert (result.dtype, result.shape, result.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize("code", ["<c8", ">c8", ">c16"])
def test_complex_numbers_in_either_byte_order(accy, code):
    z = MATRIX + 0.5j * MATRIX[::-1]
    assert_array_equal(accy.compute("copy", z.astype(code)), z.astype(code[1:]), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version(accy, version):
    result = accy.compute("copy", accy.write("x.npy", saved(MATRIX, version)))
    assert_array_equal(result, MATRIX, strict=True)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0, 2), (2, 3, 4), (1,) * 63 + (2,)], ids=len)
@pytest.mark.parametrize("order", "CF")
def test_every_shape_in_either_order(each, shape, order):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape).copy(order)
    assert_array_equal(each.compute("copy", x), x, strict=True)


@pytest.mark.parametrize(
    "x",
    [np.asfortranarray(MATRIX), MATRIX.astype(">f4"), np.asfortranarray(MATRIX.astype(">f4"))],
    ids=["fortran", "big-endian", "both"],
)
def test_scan_of_a_file_in_another_order(each, x):
    assert each.compute("scan", x).tolist() == [[1, 3, 6], [4, 9, 15]]


@pytest.mark.parametrize("code", ["<u2", ">u2", "<i2", "V2"])
def test_bf16_from_any_items_of_two_bytes(accy, code):
    halves = (MATRIX.view(np.uint32) >> 16).astype(np.uint16)
    name = accy.save("x.npy", halves.view(code) if code == "V2" else halves.astype(code))
    assert_array_equal(accy.compute("copy", f"{name}:bf16", "--dtype", "f32"), MATRIX, strict=True)


def test_bf16_is_written_as_raw_items_and_read_back(accy):
    result = accy.compute("copy", MATRIX, "--dtype", "bf16")
    assert_array_equal(result.view(np.uint16), MATRIX.view(np.uint32) >> 16)
    assert ":bf16" in accy.fails("explain", "copy", "out0.npy")
    assert_array_equal(accy.compute("copy", "out0.npy:bf16", "--dtype", "f32"), MATRIX)


def test_any_byte_but_zero_is_true(accy):
    x = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert accy.compute("copy", x).view(np.uint8).tolist() == [0, 1, 1, 1]


HEADERS = {
    "no blanks or padding": "{'descr':'<f4','fortran_order':False,'shape':(2,3)}",
    "double quotes": '{"descr": "<f4", "fortran_order": False, "shape": (2, 3)}\n',
    "keys in another order": "{'shape': (3, 2), 'fortran_order': True, 'descr': '<f4'}\n",
    "blanks, commas": " {\r\n'descr' :\t'<f4' ,\n'fortran_order':False,'shape':( 2 , 3 , ) , } \n",
    "a comment": "{'descr': '<f4', 'fortran_order': False, 'shape': (6,)} # by hand\n",
    "from Python 2": "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L)}\n",
    "native order": "{'descr': '=f4', 'fortran_order': False, 'shape': (2, 3)}\n",
    "no order": "{'descr': 'f4', 'fortran_order': False, 'shape': (2, 3)}\n",
    "a type's letter": "{'descr': '>f', 'fortran_order': False, 'shape': (2, 3)}\n",
    "a type's name": "{'descr': 'float32', 'fortran_order': False, 'shape': (2, 3)}\n",
}


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("why", HEADERS)
def test_headers_that_numpy_reads(accy, why):
    name = accy.write("x.npy", with_header(HEADERS[why], MATRIX.tobytes()))
    assert_array_equal(accy.compute("copy", name), accy.load(name))


def test_the_longest_header(accy):
    text = HEADERS["no order"].ljust(65536)
    name = accy.write("x.npy", with_header(text, MATRIX.tobytes(), version=2))
    assert_array_equal(accy.compute("copy", name), MATRIX)


def test_the_first_of_several_arrays_is_read_with_a_warning(accy):
    name = accy.write("x.npy", saved(MATRIX) + saved(MATRIX.T))
    assert "bytes after the array" in accy("run", "copy", name, "-o", "y.npy").stderr
    assert_array_equal(accy.load("y.npy"), accy.load(name))


def test_a_pipe(accy):
    x = np.arange(100_000, dtype=np.float32)
    assert_array_equal(accy.compute("copy", "/dev/stdin", input=saved(x)), x)
    huge = described(shape="(1000000, 1000000000)")
    assert "cut short" in accy.fails("run", "copy", "/dev/stdin", "-o", "y.npy", input=huge)


def test_what_is_written_is_what_numpy_writes(accy):
    accy.compute("copy", MATRIX)
    assert accy.files()["out0.npy"] == saved(MATRIX)


BAD_FILES = {
    "empty": (b"", "is empty"),
    "text": (b"1,2,3\n4,5,6\n", "not a .npy file"),
    "npz": (archive(), "is an .npz"),
    "pickle": (pickle.dumps(MATRIX), "pickled"),
    "objects": (saved(np.array([{}, None])), "pickled"),
    "complex": (described("'<c32'"), "extended-precision complex numbers"),
    "structured": (saved(np.zeros(2, "f4,i4")), "structured"),
    "structured, version 3": (saved(np.zeros(2, [("\u03c0", "f4")]), (3, 0)), "structured"),
    "strings": (saved(np.array(["ab"])), "strings"),
    "dates": (saved(np.zeros(2, "datetime64[s]")), "dates"),
    "long double": (described(descr="'<f16'"), "extended-precision"),
    "unknown type": (described(descr="'<f3'"), "unknown type"),
    "no type": (described(descr="''"), "unknown type"),
    "version 4": (with_header("{}", version=4), "version is 4.0"),
    "header past the limit": (with_header(" " * 65537, version=2), "64 KiB"),
    "header of 4 GiB": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "64 KiB"),
    "data of 4 PB": (described(shape="(1000000, 1000000000)"), "cut short"),
    "size that wraps": (described(shape=f"({2**32}, {2**32})"), "4294967296"),
    "size past 64 bits": (described(shape=f"({2**64},)"), "malformed"),
    "negative size": (described(shape="(-2, 3)"), "malformed"),
    "fractional size": (described(shape="(2.0, 3)"), "malformed"),
    "shape without a comma": (described(shape="(6)"), "not a tuple"),
    "rank 65": (described(shape=str((1,) * 65)), "rank 65"),
    "order as a number": (described(order="0"), "True or False"),
    "missing key": (with_header("{'descr': '<f4', 'shape': ()}"), "lacks fortran_order"),
    "extra key": (described(order="False, 'unit': 'm'"), "unknown key"),
    "open string": (with_header("{'descr"), "malformed"),
    "text after the end": (with_header(HEADERS["no order"] + "x"), "malformed"),
}


@pytest.mark.parametrize("why", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_fault(accy, why):
    contents, fault = BAD_FILES[why]
    message = accy.fails("run", "copy", accy.write("bad.npy", contents), "-o", "y.npy")
    assert fault in message
    assert "bad.npy" in message


@pytest.mark.parametrize("length", [1, 6, 7, 9, 10, 60, 127, 128, 151])
def test_a_file_cut_anywhere_is_refused_even_if_its_data_is_not_needed(accy, length):
    name = accy.write("x.npy", saved(MATRIX)[:length])
    assert "cut short" in accy.fails("explain", "copy", name)


def test_bf16_of_other_sizes_is_refused(accy):
    assert "2 bytes" in accy.fails("explain", "copy", accy.save("x.npy", MATRIX) + ":bf16")


def test_f16_is_not_taken_for_bf16(accy):
    name = accy.save("x.npy", np.float16([1, 2, 3]))
    assert "holds f16" in accy.fails("run", "copy", f"{name}:bf16", "-o", "y.npy")


def test_an_unknown_suffix_says_what_to_give(accy):
    np.savez(accy.folder / "x.npz", key=MATRIX)
    assert re.search(r"\.npz archive.*key\.npy", accy.fails("explain", "copy", "x.npz:key"))
    accy.save("x.npy", MATRIX)
    for suffix in ("bfloat16", "f32"):
        assert '"x.npy:bf16"' in accy.fails("explain", "copy", f"x.npy:{suffix}")
    assert "No such file" in accy.fails("explain", "copy", "y.npy:bf16")
