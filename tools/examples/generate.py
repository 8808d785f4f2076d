"""Runs a Llama-style language model from a GGUF file, and streams its text.

All arithmetic is accy's, and the weights stay in the mapped file, however they are quantised.
See docs/language-model.md.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import accy
import numpy as np
from model_file import Array, ModelFile, Vocabulary

BATCH = 512  # the tokens of a prompt that go through the layers together


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no vector lies across two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


class Model:
    """A transformer that remembers the keys and values of up to `context` tokens.

    `to_device` copies a NumPy array to where the model is to run.
    """

    def __init__(
        self,
        file: ModelFile,
        context: int,
        round_to_i8: bool = False,
        to_device: Callable[[Array], Array] = np.asarray,
    ) -> None:
        file.choice("general.architecture", "llama")
        file.choice("llama.rope.scaling.type", "none", default="none")
        for factor in ("scaling.factor", "scale_linear"):  # either scales, even with no type
            file.choice(f"llama.rope.{factor}", 1, default=1)
        width = file.count("llama.embedding_length")
        hidden = file.count("llama.feed_forward_length")
        self.heads = heads = file.count("llama.attention.head_count")
        self.key_heads = key_heads = file.count("llama.attention.head_count_kv", heads)
        features = file.count("llama.attention.key_length", width // heads)
        file.choice("llama.rope.dimension_count", features, default=features)
        words = file.count("llama.vocab_size", len(file.setting("tokenizer.ggml.tokens")))
        self.context, self.length = min(context, file.count("llama.context_length")), 0
        unused = set(file.tensors)

        def weights(name: str, *shape: int) -> Array:
            unused.discard(f"{name}.weight")
            return file.tensor(f"{name}.weight", shape, to_device)

        def empty(*shape: int, dtype: Any = np.float32) -> Array:
            return to_device(aligned(shape, dtype))

        def layer(number: int) -> SimpleNamespace:
            cache = empty(2 * key_heads, self.context, features)
            return SimpleNamespace(
                attention_norm=weights(f"blk.{number}.attn_norm", width),
                q=weights(f"blk.{number}.attn_q", heads * features, width).T,
                k=weights(f"blk.{number}.attn_k", key_heads * features, width).T,
                v=weights(f"blk.{number}.attn_v", key_heads * features, width).T,
                output=weights(f"blk.{number}.attn_output", width, heads * features).T,
                mlp_norm=weights(f"blk.{number}.ffn_norm", width),
                gate=weights(f"blk.{number}.ffn_gate", hidden, width).T,
                up=weights(f"blk.{number}.ffn_up", hidden, width).T,
                down=weights(f"blk.{number}.ffn_down", width, hidden).T,
                cache=cache,
                keys=cache[:key_heads],
                values=cache[key_heads:],
            )

        self.embedding = weights("token_embd", words, width)
        self.layers = [layer(number) for number in range(file.count("llama.block_count"))]
        self.output_norm = weights("output_norm", width)
        is_tied = "output.weight" not in unused
        self.output = (self.embedding if is_tied else weights("output", words, width)).T
        slowing = weights("rope_freqs", features // 2) if "rope_freqs.weight" in unused else 1.0
        if unused:
            raise ValueError(f"the tensor {min(unused)} is no part of a plain Llama model")

        self.matmul = partial(accy.matmul, round_to_i8=round_to_i8)
        epsilon = float(file.setting("llama.attention.layer_norm_rms_epsilon"))
        self.norm = f"e0 * rsqrt(mean(e0 * e0) + {epsilon}) * e1"
        # Rotary positions: each pair of features is a complex number, which its position turns.
        base = float(file.setting("llama.rope.freq_base", 10000))
        angle = f"index(0) * pow(f64({base}), -2 * index(-1) / {features}) / e0"
        self.turns = empty(self.context, 1, features // 2, dtype=np.complex64)
        accy.map(f"a = {angle}; complex(cos(a), sin(a))", slowing, out=self.turns)

        rows = min(self.context, BATCH)
        self.x, self.normed = empty(rows, width), empty(rows, width)
        self.qkv = empty(rows, heads + 2 * key_heads, features)
        self.mixed = empty(rows, heads, features)
        self.gate, self.hidden = empty(rows, hidden), empty(rows, hidden)
        self.logits, self.keys_in_use = empty(1, words), empty(1, dtype=np.int64)

    def activations(self, first: int, end: int) -> SimpleNamespace:
        """Views of the buffers, for those rows of a batch."""
        rows, k, v = slice(first, end), self.heads, self.heads + self.key_heads
        qkv, mixed = self.qkv[rows], self.mixed[rows]
        return SimpleNamespace(
            x=self.x[rows],
            normed=self.normed[rows],
            q=qkv[:, :k].reshape(end - first, -1),
            k=qkv[:, k:v].reshape(end - first, -1),
            v=qkv[:, v:].reshape(end - first, -1),
            qk_pairs=qkv.view(np.complex64)[:, :v],
            q_by_head=qkv[:, :k].swapaxes(0, 1),
            kv_by_head=qkv[:, k:].swapaxes(0, 1),
            mixed_by_head=mixed.swapaxes(0, 1),
            mixed=mixed.reshape(end - first, -1),
            gate=self.gate[rows],
            hidden=self.hidden[rows],
        )

    def read_batch(self, tokens: Sequence[int]) -> SimpleNamespace:
        """Takes the tokens through every layer, and gives the last one's activations."""
        matmul, norm = self.matmul, self.norm
        positions = slice(self.length, self.length + len(tokens))
        turns = self.turns[positions]
        # Attention gets the whole cache and this count, so no shape changes as the text grows.
        lengths = accy.copy([positions.stop], out=self.keys_in_use)
        a = self.activations(0, len(tokens))
        accy.gather(self.embedding, tokens, out=a.x)
        for w in self.layers:
            accy.map(norm, a.x, w.attention_norm, out=a.normed)
            matmul(a.normed, w.q, a.q)
            matmul(a.normed, w.k, a.k)
            matmul(a.normed, w.v, a.v)
            accy.map("e0 * e1", a.qk_pairs, turns, out=a.qk_pairs)
            accy.copy(a.kv_by_head, out=w.cache[:, positions])
            if w is self.layers[-1]:  # of the other tokens, only keys and values are wanted
                a = self.activations(len(tokens) - 1, len(tokens))
            accy.attention(
                a.q_by_head, w.keys, w.values, causal=True, lengths=lengths, out=a.mixed_by_head
            )
            matmul(a.mixed, w.output, a.x, beta=1)

            accy.map(norm, a.x, w.mlp_norm, out=a.normed)
            matmul(a.normed, w.gate, a.gate)
            matmul(a.normed, w.up, a.hidden, epilogue="silu(e0) * x", extras=(a.gate,))
            matmul(a.hidden, w.down, a.x, beta=1)
        self.length = positions.stop
        return a

    def read(self, tokens: Sequence[int]) -> Array:
        """Adds tokens to the text. Gives the next one's logits, which the next call overwrites."""
        room = self.context - self.length
        if not 1 <= len(tokens) <= room:
            raise ValueError(f"the model takes from 1 to {room} tokens, but got {len(tokens)}")
        for start in range(0, len(tokens), BATCH):
            last = self.read_batch(tokens[start : start + BATCH])
        accy.map(self.norm, last.x, self.output_norm, out=last.normed)
        return self.matmul(last.normed, self.output, self.logits)[0]

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        """The likeliest token each time, until the context is full."""
        logits = self.read(prompt)
        while self.length < self.context:
            token = accy.topk(logits, 1)[1].item()
            yield token
            logits = self.read([token])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=256, help="the most to generate (256)")
    parser.add_argument("--raw", action="store_true", help="continue the prompt; do not answer it")
    parser.add_argument("--round-to-i8", action="store_true", help="faster, and less exact")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error("--tokens must be at least 1")

    file = ModelFile(arguments.model)
    vocabulary = Vocabulary(file)
    prompt = vocabulary.encode(arguments.prompt, as_question=not arguments.raw)
    model = Model(file, len(prompt) + arguments.tokens, arguments.round_to_i8)
    if len(prompt) == model.context:
        raise ValueError(f"the prompt's {len(prompt)} tokens leave no room in the model's context")
    text_of = vocabulary.decoder()
    times = []
    for token in model.generate(prompt):
        if token in vocabulary.ends:
            break
        print(text_of(token), end="", flush=True)
        times.append(time.perf_counter())
    print()
    if len(times) > 2:  # the first two may have waited for the compiler
        rate = (len(times) - 2) / (times[-1] - times[1])
        print(f"{len(times)} tokens, {rate:.1f} a second", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"generate.py: {error}")
