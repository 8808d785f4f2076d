"""ggml and ONNX Runtime, for cpu/weights.cpp.

Each function takes f32 rows `x` and the bytes of a matrix of weights, and gives a function that
multiplies by that many copies of the matrix, as one graph, and returns the last product.
"""

import ctypes
import importlib
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

GGML_TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q4_1": 3, "q5_0": 6, "q5_1": 7, "q8_0": 8}
GGML_TYPES |= {"q4_k": 12, "q5_k": 13, "q6_k": 14, "bf16": 30, "mxfp4": 39}


class InitParams(ctypes.Structure):
    _fields_ = (("bytes", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


QUIET = ctypes.CFUNCTYPE(None)(lambda: None)


def ggml(x: Any, raw: Any, kind: str, copies: int, threads: int) -> Callable[[], Any]:
    """Repacks the weights if ggml has a layout for them on this machine."""
    folder = Path(importlib.import_module("llama_cpp").__path__[0]) / "lib"
    library = ctypes.CDLL(str(folder / "libggml-cpu.so"))

    def call(name: str, *arguments: Any, gives: Any = c_void_p) -> Any:
        function = getattr(library, f"ggml_{name}")
        function.restype = gives
        return function(*(c_int64(a) if isinstance(a, int) else a for a in arguments))

    def pool() -> Any:
        return call("init", InitParams(4 << 20, None, True))

    call("log_set", QUIET, None)
    (m, k), n = x.shape, len(raw)
    backend = call("backend_cpu_init")
    call("backend_cpu_set_n_threads", backend, threads)
    name = c_char_p(b"ggml_backend_dev_get_extra_bufts")
    extras = call("backend_reg_get_proc_address", call("backend_cpu_reg"), name)
    signature = ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_void_p)
    layouts = signature(extras)(call("backend_get_device", backend))
    repacked = [layouts[i] for i in range(next(i for i in range(9) if not layouts[i]))]

    for layout in [*repacked, call("backend_cpu_buffer_type")]:
        stored, computed = pool(), pool()
        weights = [call("new_tensor_2d", stored, GGML_TYPES[kind], k, n) for _ in range(copies)]
        memory = call("backend_alloc_ctx_tensors_from_buft", stored, layout)
        rows = call("new_tensor_2d", computed, GGML_TYPES["f32"], k, m)
        products = [call("mul_mat", computed, matrix, rows) for matrix in weights]
        if call("backend_supports_op", backend, products[0], gives=c_bool):
            break
        call("backend_buffer_free", memory)

    graph = call("new_graph", computed)
    for product in products:
        call("build_forward_expand", graph, product)
    call("set_output", rows)
    # It gives every product the same memory, as in a model.
    allocator = call("gallocr_new", call("backend_cpu_buffer_type"))
    call("gallocr_alloc_graph", allocator, graph)
    for tensor, array in (rows, x), (weights[0], raw):
        call("backend_tensor_set", tensor, array.ctypes.data, 0, array.nbytes)
    for matrix in weights[1:]:  # quicker than repacking each
        ctypes.memmove(call("get_data", matrix), call("get_data", weights[0]), raw.nbytes)
    last = ctypes.cast(call("get_data", products[-1]), ctypes.POINTER(ctypes.c_float))
    result = np.ctypeslib.as_array(last, (m, n))

    class Product:
        def __call__(self) -> Any:
            call("backend_graph_compute", backend, graph, gives=c_int)
            return result

        def __del__(self) -> None:
            call("backend_buffer_free", memory)
            call("gallocr_free", allocator)

    return Product()


def onnx_runtime(x: Any, raw: Any, kind: str, copies: int, threads: int) -> Callable[[], Any]:
    """MatMulNBits at accuracy level 4, which can hold the weights of q4_0 and q8_0."""
    onnx, runtime = importlib.import_module("onnx"), importlib.import_module("onnxruntime")
    k, n = x.shape[1], len(raw)
    blocks = raw.reshape(n, k // 32, -1)
    scales = blocks[..., :2].copy().view(np.float16).astype(np.float32).ravel()
    codes = blocks[..., 2:] ^ 0x80
    if kind == "q4_0":
        nibbles = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], axis=-1)
        codes = nibbles[..., ::2] | nibbles[..., 1::2] << 4

    fields = {"K": k, "N": n, "bits": int(kind[1]), "block_size": 32, "accuracy_level": 4}
    nodes = []
    constants: list[Any] = []
    for i in range(copies):
        inputs = ["x", f"codes{i}", f"scales{i}"]
        nodes.append(
            onnx.helper.make_node(
                "MatMulNBits", inputs, [f"y{i}"], domain="com.microsoft", **fields
            )
        )
        constants += map(onnx.numpy_helper.from_array, (codes, scales), inputs[1:])
    given, *wanted = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in ("x", f"y{copies - 1}")
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "products", [given], wanted, constants),
        opset_imports=[onnx.helper.make_opsetid(*s) for s in (("", 17), ("com.microsoft", 1))],
        ir_version=9,
    )
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Or it could drop the products that nothing reads.
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = runtime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": x})[0]
