"""Downloads SmolLM2-135M-Instruct (270 MB), and writes it as a GGUF file of f16 weights."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it lets NumPy hold the model's bf16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

NAMES = {
    "embed_tokens": "token_embd",
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
    "norm": "output_norm",
}
SETTINGS = {
    "num_hidden_layers": "block_count",
    "max_position_embeddings": "context_length",
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "vocab_size": "vocab_size",
}


def fetch_json(name: str) -> Any:
    return json.loads(Path(hf_hub_download(MODEL, name)).read_text("utf-8"))


def add_settings(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(MODEL.rpartition("/")[2])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    for theirs, ours in SETTINGS.items():
        writer.add_uint32(f"llama.{ours}", config[theirs])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_vocabulary(writer: gguf.GGUFWriter) -> None:
    tokenizer = fetch_json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    kinds = [gguf.TokenType.NORMAL] * len(ids)
    for token in tokenizer["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_chat_template(fetch_json("tokenizer_config.json")["chat_template"])


def add_weights(writer: gguf.GGUFWriter, features: int) -> None:
    # Rotary positions pair a head's two halves in the download, and neighbouring features in GGUF.
    paired = np.arange(features).reshape(2, -1).T.ravel()
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), framework="numpy") as tensors:
        for name in tensors.keys():  # noqa: SIM118 (it is no dict)
            [(layer, part)] = re.findall(r"model\.(?:layers\.(\d+)\.)?(.*)\.weight", name)
            data = tensors.get_tensor(name).astype(np.float32)
            if NAMES[part] in ("attn_q", "attn_k"):
                data = data.reshape(-1, features, data.shape[1])[:, paired].reshape(data.shape)
            prefix = f"blk.{layer}." if layer else ""
            stored = data.astype(np.float16) if data.ndim == 2 else data
            writer.add_tensor(f"{prefix}{NAMES[part]}.weight", stored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="where to write it")
    path = parser.parse_args().file
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    writer = gguf.GGUFWriter(unfinished, "llama")
    config = fetch_json("config.json")
    add_settings(writer, config)
    add_vocabulary(writer)
    add_weights(writer, config["hidden_size"] // config["num_attention_heads"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(path)


if __name__ == "__main__":
    main()
