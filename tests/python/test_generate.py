"""tools/examples/generate.py on a tiny model, beside a NumPy pass over its decoded weights."""

import os
import sys
from itertools import islice
from pathlib import Path

import accy
import numpy as np
import pytest
from producers import GpuView

gguf = pytest.importorskip("gguf")
pytest.importorskip("tokenizers")
ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools/examples"))

import generate  # noqa: E402
from model_file import ModelFile, Vocabulary  # noqa: E402

# Byte-level vocabularies spell each byte as a printable character.
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
UNPRINTABLE = sorted(set(range(256)) - set(PRINTABLE))
BYTES = [chr(byte if byte in PRINTABLE else 256 + UNPRINTABLE.index(byte)) for byte in range(256)]
TOKENS = [*BYTES, "hi", "12", "<|im_start|>", "<|im_end|>"]
HI, TWELVE, START, END = range(256, 260)

SETTINGS = {
    "llama.block_count": 2,
    "llama.context_length": 300,
    "llama.embedding_length": 64,
    "llama.feed_forward_length": 96,
    "llama.attention.head_count": 4,
    "llama.attention.head_count_kv": 2,
    "llama.attention.layer_norm_rms_epsilon": 0.01,
    "llama.rope.freq_base": 500.0,
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": TOKENS,
    "tokenizer.ggml.token_type": [1] * START + [3, 3],
    "tokenizer.ggml.merges": ["h i", "1 2"],
    "tokenizer.ggml.eos_token_id": END,
    "tokenizer.chat_template": "<|im_start|>",
}
LAYER = {
    "attn_norm": ("F32", 64),
    "attn_q": ("Q4_0", 64, 64),
    "attn_k": ("Q4_0", 32, 64),
    "attn_v": ("Q4_0", 32, 64),
    "attn_output": ("Q8_0", 64, 64),
    "ffn_norm": ("F32", 64),
    "ffn_gate": ("Q4_0", 96, 64),
    "ffn_up": ("F16", 96, 64),
    "ffn_down": ("Q8_0", 64, 96),
}
TENSORS = {f"blk.{i}.{name}": form for i in range(2) for name, form in LAYER.items()} | {
    "token_embd": ("Q4_0", len(TOKENS), 64),
    "output_norm": ("F32", 64),
    "output": ("Q4_0", len(TOKENS), 64),
    "rope_freqs": ("F32", 8),
}
PROMPT = np.random.default_rng(1).integers(len(TOKENS), size=24).tolist()


def write_model(path, changes=None, architecture="llama"):
    """`changes` replaces settings and tensors, or with None removes them."""
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, architecture)
    for name, value in (SETTINGS | TENSORS | (changes or {})).items():
        if isinstance(value, tuple):
            kind, shape = gguf.GGMLQuantizationType[value[0]], value[1:]
            data = random.normal(0, 0.2, shape) if shape[1:] else random.uniform(0.5, 2, shape)
            raw = gguf.quantize(data.astype(np.float32), kind)
            writer.add_tensor(f"{name}.weight", raw, raw_dtype=kind)
        elif value is not None:
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def reference(path, tokens):
    """The logits after each token, in f64 and with no cache."""
    reader = gguf.GGUFReader(path)
    tensors = {tensor.name.removesuffix(".weight"): tensor for tensor in reader.tensors}
    count = len(tokens)

    def setting(name):
        return reader.fields[f"llama.{name}"].contents()

    def decoded(name):
        return gguf.dequantize(tensors[name].data, tensors[name].tensor_type).astype(np.float64)

    def normed(x, name):
        epsilon = setting("attention.layer_norm_rms_epsilon")
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * decoded(name)

    heads = setting("attention.head_count")
    features = setting("embedding_length") // heads
    rates = setting("rope.freq_base") ** -(np.arange(0, features, 2) / features)
    rates /= decoded("rope_freqs") if "rope_freqs" in tensors else 1
    angles = np.outer(np.arange(count), rates)

    def by_head(x, name):
        own = (x @ decoded(name).T).reshape(count, -1, features).transpose(1, 0, 2)
        return own.repeat(heads // len(own), axis=0)

    def rotated(x):
        even, odd, cos, sin = x[..., ::2], x[..., 1::2], np.cos(angles), np.sin(angles)
        return np.concatenate([even * cos - odd * sin, even * sin + odd * cos], axis=-1)

    x = decoded("token_embd")[tokens]
    for layer in (f"blk.{i}." for i in range(setting("block_count"))):
        y = normed(x, layer + "attn_norm")
        q, k, v = (by_head(y, f"{layer}attn_{name}") for name in "qkv")
        scores = np.where(np.tri(count), rotated(q) @ rotated(k).mT / features**0.5, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        x = x + np.concatenate(mixed, axis=-1) @ decoded(layer + "attn_output").T
        y = normed(x, layer + "ffn_norm")
        gate, up = y @ decoded(layer + "ffn_gate").T, y @ decoded(layer + "ffn_up").T
        x = x + gate / (1 + np.exp(-gate)) * up @ decoded(layer + "ffn_down").T
    return normed(x, "output_norm") @ decoded("output" if "output" in tensors else "token_embd").T


def worst_error(path, pieces, **options):
    """Of the logits after each piece of a text, as a share of the largest."""
    tokens = [token for piece in pieces for token in piece]
    model = generate.Model(ModelFile(path), len(tokens), **options)
    read = (model.read(piece) for piece in pieces)
    logits = [each.numpy() if isinstance(each, GpuView) else each.copy() for each in read]
    wanted = reference(path, tokens)[np.cumsum([len(piece) for piece in pieces]) - 1]
    return np.abs(logits - wanted).max() / np.abs(wanted).max()


@pytest.fixture
def tiny(tmp_path):
    return write_model(tmp_path / "tiny.gguf")


on_each_device = pytest.mark.parametrize("to_device", [np.asarray, GpuView.of], ids=["cpu", "cuda"])


@on_each_device
def test_logits_are_those_of_numpy(tiny, to_device, monkeypatch):
    monkeypatch.setattr(generate, "BATCH", 10)
    pieces = [PROMPT[:21], *([token] for token in PROMPT[21:])]
    assert worst_error(tiny, pieces, to_device=to_device) < 1e-5


def test_rounding_to_i8_stays_close(tiny):
    assert worst_error(tiny, [[token] for token in PROMPT], round_to_i8=True) < 0.1


@pytest.mark.skipif("ACCY_TEST_FULL" not in os.environ, reason="takes a real model")
@pytest.mark.parametrize("path", sorted(ROOT.glob("build/models/*.gguf")), ids=lambda p: p.stem)
def test_logits_of_a_downloaded_model(path):
    text = Vocabulary(ModelFile(path)).encode((ROOT / "README.md").read_text(), as_question=False)
    assert worst_error(path, [text[:60], *([token] for token in text[60:64])]) < 1e-4


@on_each_device
def test_nothing_is_compiled_or_planned_as_the_text_grows(tiny, to_device):
    tokens = generate.Model(ModelFile(tiny), 300, to_device=to_device).generate(PROMPT[:10])
    text = PROMPT[:10] + list(islice(tokens, 2))
    before = accy.stats()
    text += islice(tokens, None if to_device is np.asarray else 8)
    more = {name: count - before[name] for name, count in accy.stats().items()}
    assert more["compiled"] == more["cache_hits"] == 0
    assert more["planned"] < 16  # NumPy's small arrays differ in their alignment
    assert len(text) == (300 if to_device is np.asarray else 20)
    logits = reference(tiny, text)[9:-1]
    assert np.all(logits[np.arange(len(logits)), text[10:]] > logits.max(-1) - 1e-3)


def test_the_weights_stay_in_the_mapped_file(tiny):
    model = generate.Model(ModelFile(tiny), 1)
    assert np.abs(model.read([HI])).max() > 0
    for tensor in gguf.GGUFReader(tiny, "r+").tensors:
        if tensor.name == "output.weight":
            tensor.data[...] = 0
    model.length = 0
    assert not model.read([HI]).any()


def test_text_becomes_tokens_and_back(tiny):
    vocabulary = Vocabulary(ModelFile(tiny))
    tokens = vocabulary.encode("hi 12é", as_question=False)
    assert tokens == [HI, *b" 12\xc3\xa9"]  # digits are never merged
    assert list(map(vocabulary.decoder(), tokens)) == ["hi", " ", "1", "2", "", "é"]
    question = [START, *b"user\n", HI, END, *b"\n", START, *b"assistant\n"]
    assert vocabulary.encode("hi", as_question=True) == question


def test_the_program_prints_the_likeliest_text(tmp_path, python):
    path = write_model(tmp_path / "tied.gguf", {"output": None, "rope_freqs": None})
    text = list(b"0123456789")
    for _ in range(2):
        text.append(reference(path, text)[-1].argmax())
    printed = python(generate.__file__, path, "0123456789", "--raw", "--tokens=2", PYTHONUTF8="1")
    assert printed == "".join(map(Vocabulary(ModelFile(path)).decoder(), text[10:])) + "\n"


def refusal(path, prompt="hi"):
    with pytest.raises(ValueError) as error:
        file = ModelFile(path)
        model = generate.Model(file, 1000)
        model.read(Vocabulary(file).encode(prompt, as_question=False))
    return str(error.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"llama.block_count": None}, "the file has no setting llama.block_count"),
        ({"llama.attention.head_count": [4, 2]}, "head_count is [4, 2], but must be one positive"),
        ({"llama.rope.scaling.type": "yarn"}, "scaling.type is yarn, but must be none"),
        ({"llama.rope.scaling.factor": 4.0}, "scaling.factor is 4.0, but must be 1"),
        ({"llama.rope.scale_linear": 2.0}, "scale_linear is 2.0, but must be 1"),
        ({"llama.rope.dimension_count": 8}, "dimension_count is 8, but must be 16"),
        ({"tokenizer.ggml.model": "bert"}, "tokenizer.ggml.model is bert, but must be"),
        ({"tokenizer.ggml.pre": "qwen2"}, "tokenizer.ggml.pre is qwen2, but must be gpt-2 or"),
        ({"blk.1.ffn_up": None}, "the file has no tensor blk.1.ffn_up.weight"),
        ({"blk.0.attn_k": ("F16", 64, 64)}, "(64, 64), but the settings imply (32, 64)"),
        ({"blk.0.attn_q_norm": ("F32", 16)}, "blk.0.attn_q_norm.weight is no part of"),
    ],
)
def test_a_model_that_it_cannot_run_is_refused(tmp_path, changes, message):
    assert message in refusal(write_model(tmp_path / "other.gguf", changes))


def test_a_format_that_accy_lacks_is_refused(tiny):
    [kind] = gguf.GGUFReader(tiny, "r+").tensors[1].field.parts[4:5]
    kind[0] = gguf.GGMLQuantizationType.IQ4_NL  # whose blocks are as large as Q4_0's
    assert "cannot use blk.0.attn_q.weight: accy quantized: the type 'IQ4_NL'" in refusal(tiny)


@pytest.mark.parametrize("kept", [0, 3, 20, 2000, -100])
def test_a_file_that_is_cut_short_is_refused(tiny, kept):
    tiny.write_bytes(tiny.read_bytes()[:kept])
    assert "not GGUF, or is damaged or cut short" in refusal(tiny)


@pytest.mark.parametrize("length", [0, 301])
def test_a_prompt_must_fit_the_context(tiny, length):
    assert refusal(tiny, "a" * length) == f"the model takes from 1 to 300 tokens, but got {length}"


def test_the_program_reports_a_refusal_in_one_line(tmp_path, python):
    path = write_model(tmp_path / "other.gguf", architecture="mamba")
    printed = python(generate.__file__, path, "hi", status=1)
    assert printed == "generate.py: general.architecture is mamba, but must be llama\n"
