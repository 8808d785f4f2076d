"""A language model in accy and in llama.cpp, for cpu/model.cpp.

Both read the same text, and give the logits after its last token. As in llama-bench, neither
samples, and tokens are generated from an empty context.
"""

import functools
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples"))

# A model that works continues this cycle of words.
CYCLE = [2767, 4244, 1573, 3086, 5249, 913, 6391, 1717, 2139, 7706, 3528]


class Engine(Protocol):
    length: int  # of the text so far; 0 starts a new one

    def read(self, tokens: Sequence[int]) -> Any: ...


@functools.cache
def opened(path: Path) -> Any:
    return importlib.import_module("model_file").ModelFile(path)


def accy(path: Path, context: int, batch: int, round_to_i8: bool) -> Any:
    """With its kernels loaded and, as in llama.cpp, its cache's pages touched."""
    model = importlib.import_module("generate").Model(opened(path), context, round_to_i8)
    layers = model.layers
    for layer in layers:
        layer.cache.fill(0)
    kinds = {tuple(array.dtype for array in vars(layer).values()): layer for layer in layers[:-1]}
    model.layers = [*kinds.values(), layers[-1]]
    model.read([0] * batch)
    model.layers, model.length = layers, 0
    return model


def quantize(f16: Path, path: Path, kind: str) -> None:
    """With llama.cpp's own choice of a type for each tensor."""
    api = importlib.import_module("llama_cpp")
    importlib.import_module("llama_cpp._logger").set_verbose(False)
    settings = api.llama_model_quantize_default_params()
    settings.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{kind}")
    unfinished = path.with_suffix(".part")
    if api.llama_model_quantize(bytes(f16), bytes(unfinished), settings) != 0:
        raise RuntimeError(f"llama.cpp cannot quantise {f16}")
    unfinished.replace(path)


class LlamaCpp:
    """Through its C interface, which spares the Python class's copies.

    It was fastest with flash attention, a prompt in one batch, and keys and values in f32 for a
    prompt and in f16 for single tokens.
    """

    def __init__(self, path: Path, context: int, batch: int, threads: int) -> None:
        self.api = api = importlib.import_module("llama_cpp")
        importlib.import_module("llama_cpp._logger").set_verbose(False)
        api.llama_backend_init()
        self.model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        self.words = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self.model))
        settings = api.llama_context_default_params()
        settings.n_ctx = settings.n_batch = settings.n_ubatch = context
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_ENABLED
        settings.type_k = settings.type_v = api.GGML_TYPE_F32 if batch > 1 else api.GGML_TYPE_F16
        self.context = api.llama_init_from_model(self.model, settings)
        self.length = 0

    def __del__(self) -> None:
        self.api.llama_free(self.context)
        self.api.llama_model_free(self.model)

    def read(self, tokens: Sequence[int]) -> Any:
        api = self.api
        if self.length == 0:
            api.llama_memory_clear(api.llama_get_memory(self.context), False)
        array = (api.llama_token * len(tokens))(*tokens)
        if api.llama_decode(self.context, api.llama_batch_get_one(array, len(tokens))) != 0:
            raise RuntimeError("llama_decode failed")
        self.length += len(tokens)
        return np.ctypeslib.as_array(api.llama_get_logits_ith(self.context, -1), (self.words,))


class Reading:
    """Goes through a text of `total` tokens, in calls of `batch` tokens, again and again."""

    def __init__(self, engine: Engine, total: int, batch: int) -> None:
        self.engine, self.total, self.batch = engine, total, batch
        self.text = CYCLE * (total // len(CYCLE) + 1)
        engine.read(self.text[:1])  # which maps the weights' pages
        engine.length = 0

    def advance(self, tokens: int) -> None:
        engine = self.engine
        for _ in range(tokens // self.batch):
            logits = engine.read(self.text[engine.length : engine.length + self.batch])
        if engine.length == self.total:
            if logits.argmax() != self.text[self.total]:
                raise RuntimeError("the model does not continue the cycle")
            engine.length = 0
