"""What generate.py takes from a GGUF file: settings, tensors and a tokenizer.

Whatever it cannot use is a ValueError that names the setting or tensor.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import accy
import gguf
import ml_dtypes
import numpy as np
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers

Array = Any  # NumPy's, another library's with the same views, or accy.Quantized

# A file only names the way in which its text is cut into words, before their bytes are merged.
GPT2_WORD = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3_WORD = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPLITS = {"gpt-2": [GPT2_WORD], "smollm": [r"\p{N}", GPT2_WORD], "llama-bpe": [LLAMA3_WORD]}


class Reader(gguf.GGUFReader):
    """Keeps the mapped file as a plain array: a numpy.memmap takes seconds over a vocabulary."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, np.asarray(value) if name == "data" else value)


class ModelFile:
    def __init__(self, path: Path) -> None:
        try:
            self.reader = Reader(path)
        except (ValueError, LookupError) as error:
            raise ValueError(f"the file is not GGUF, or is damaged or cut short: {error}") from None
        if self.reader.byte_order != "I":
            raise ValueError("the file is for a machine of the other byte order")
        self.tensors = {tensor.name: tensor for tensor in self.reader.tensors}

    def setting(self, key: str, default: Any = None) -> Any:
        field = self.reader.get_field(key)
        if field is None and default is None:
            raise ValueError(f"the file has no setting {key}")
        return default if field is None else field.contents()

    def choice(self, key: str, *known: Any, default: Any = None) -> Any:
        if (value := self.setting(key, default)) not in known:
            raise ValueError(f"{key} is {value}, but must be {' or '.join(map(str, known))}")
        return value

    def count(self, key: str, default: int | None = None) -> int:
        if not isinstance(value := self.setting(key, default), int) or value < 1:
            raise ValueError(f"{key} is {value}, but must be one positive number")
        return value

    def tensor(self, name: str, shape: tuple[int, ...], to_device: Callable[[Array], Array]) -> Any:
        if (tensor := self.tensors.get(name)) is None:
            raise ValueError(f"the file has no tensor {name}")
        if (found := tuple(reversed(tensor.shape.tolist()))) != shape:
            raise ValueError(f"{name} has the shape {found}, but the settings imply {shape}")
        data, kind = tensor.data, tensor.tensor_type.name
        if kind in ("F32", "F16", "BF16"):
            return to_device(data.view(ml_dtypes.bfloat16) if kind == "BF16" else data)
        try:
            return accy.quantized(to_device(data), kind)
        except ValueError as error:
            raise ValueError(f"cannot use {name}: {error}") from None


class Vocabulary:
    """From text to tokens and back, by byte-pair encoding."""

    def __init__(self, file: ModelFile) -> None:
        file.choice("tokenizer.ggml.model", "gpt2")
        split = file.choice("tokenizer.ggml.pre", *SPLITS)
        is_llama3 = split == "llama-bpe"
        tokens = file.setting("tokenizer.ggml.tokens")
        ids = {token: number for number, token in enumerate(tokens)}
        merges = [tuple(merge.split(" ")) for merge in file.setting("tokenizer.ggml.merges")]
        tokenizer = Tokenizer(models.BPE(ids, merges, byte_level=True, ignore_merges=is_llama3))
        steps = [pre_tokenizers.Split(Regex(pattern)) for pattern in SPLITS[split]]
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
        tokenizer.decoder = decoders.ByteLevel()
        for token, kind in zip(tokens, file.setting("tokenizer.ggml.token_type"), strict=True):
            if kind in (gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED):
                tokenizer.add_tokens([AddedToken(token, special=kind == gguf.TokenType.CONTROL)])
        self.tokenizer = tokenizer.compile()

        adds_start = file.setting("tokenizer.ggml.add_bos_token", is_llama3)
        self.start = [file.setting("tokenizer.ggml.bos_token_id")] if adds_start else []
        self.ends = {file.setting(f"tokenizer.ggml.{end}_token_id", -1) for end in ("eos", "eot")}
        self.speaks_chatml = "<|im_start|>" in file.setting("tokenizer.chat_template", "")

    def encode(self, text: str, as_question: bool) -> list[int]:
        if as_question and self.speaks_chatml:
            text = f"<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"
        return [*self.start, *self.tokenizer.encode(text).ids]

    def decoder(self) -> Callable[[int], str]:
        """Gives each token's text in turn, and holds back the first bytes of a character."""
        stream = self.tokenizer.decode_stream(skip_special_tokens=True)
        return lambda token: stream.step(token) or ""
