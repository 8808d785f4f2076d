"""Nearest tokens of a language model, by matmul, sort and scan, checked against NumPy.

Scores 128 of DistilGPT-2's token embeddings against all 50,257, ranks 32 of the rows, and takes
running totals of the ranked scores: in f32 and f16 on the CPU, and in f16 on GPUs.
The first run downloads the model, about 350 MB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open

Array = NDArray[Any]

MODEL = "distilbert/distilgpt2"
QUERIES = 128
RANKED_QUERIES = 32
# gpusim interprets every instruction, so it gets only this many tokens.
SIMULATED_TOKENS = 9001
EPS = float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Accy:
    """The command line, on one device."""

    program: Path
    device: str
    environment: dict[str, str]
    # How the name of matmul's kernel must start.
    matmul_kernel: str = ""

    def run(self, op: str, inputs: list[Array], *flags: str, outputs: int = 1) -> list[Array]:
        with tempfile.TemporaryDirectory() as folder:
            files = [f"{folder}/{i}.npy" for i in range(len(inputs) + outputs)]
            for file, array in zip(files, inputs, strict=False):
                np.save(file, array)
            command = [str(self.program), "run", op, *files[: len(inputs)], *flags]
            command += [f"--output={file}" for file in files[len(inputs) :]]
            command += ["--device", self.device, "--json"]
            report = json.loads(subprocess.check_output(command, env=self.environment))
            print(f"  {op:<8} {report['kernel']} on {report['device_name']}")
            if op == "matmul" and self.matmul_kernel:
                expected = report["kernel"].startswith(self.matmul_kernel)
                require(expected, f"{self.matmul_kernel} runs with no pin")
            return [np.load(file) for file in files[len(inputs) :]]


def require(holds: bool, claim: str) -> None:
    if not holds:
        sys.exit(f"  WRONG, for it is not so that {claim}")
    print(f"           {claim}")


def check_sums(result: Array, exact: Array, terms: int | Array, magnitudes: Array) -> None:
    """The numerical contract: k terms are within k * eps * sum(|term|), plus the last rounding."""
    bound = terms * EPS * magnitudes + EPS * np.abs(exact)
    share = float(np.max(np.abs(result - exact) / bound))
    require(share <= 1, f"the worst error is within the contract's bound ({share:.2%} of it)")


def rank_tokens(accy: Accy, queries: Array, embeddings: Array) -> Array:
    """For each query, the tokens in order of their scores."""
    print(
        f"{accy.device}, {queries.dtype}: {queries.shape} times the transpose of {embeddings.shape}"
    )
    # NumPy saves the transpose in Fortran order, so accy sees a strided view.
    [scores] = accy.run("matmul", [queries, embeddings.T], "--dtype=f32")
    a, b = queries.astype(np.float64), embeddings.T.astype(np.float64)
    check_sums(scores, a @ b, a.shape[1], np.abs(a) @ np.abs(b))

    scores = scores[:RANKED_QUERIES]
    tokens = np.broadcast_to(np.arange(len(embeddings), dtype=np.int32), scores.shape)
    order = np.argsort(-scores, axis=-1, kind="stable")
    ranked, indices = accy.run("sort", [scores, tokens], "--descending", outputs=2)
    require(np.array_equal(ranked, np.take_along_axis(scores, order, -1)), "the keys are NumPy's")
    require(np.array_equal(indices, order), "the indices are those of NumPy's stable sort")
    [positions] = accy.run("argsort", [scores], "--descending")
    require(np.array_equal(positions, order), "so are these")

    [totals] = accy.run("scan", [ranked])
    terms = ranked.astype(np.float64)
    counts = np.arange(1, terms.shape[1] + 1)
    check_sums(totals, np.cumsum(terms, axis=-1), counts, np.cumsum(np.abs(terms), axis=-1))
    return indices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accy", type=Path, required=True, help="the accy command")
    parser.add_argument("--gpusim", type=Path, help="gpusim's folder, to run a slice on it too")
    arguments = parser.parse_args()

    with safe_open(hf_hub_download(MODEL, "model.safetensors"), framework="numpy") as weights:
        embeddings = weights.get_tensor("transformer.wte.weight")
    rows = np.random.default_rng(0).choice(len(embeddings), QUERIES, replace=False)

    cpu = Accy(arguments.accy, "cpu", dict(os.environ))
    indices = rank_tokens(cpu, embeddings[rows], embeddings)
    for row, best in zip(rows[:3], indices, strict=False):
        print(f"  token {row} scores highest with {best[:5].tolist()}")

    halves = embeddings.astype(np.float16)
    found = json.loads(subprocess.check_output([arguments.accy, "devices", "--json"]))
    for device in found["devices"]:
        rank_tokens(Accy(arguments.accy, device["device"], dict(os.environ)), halves[rows], halves)
    if arguments.gpusim:
        folders = [str(arguments.gpusim.resolve()), os.environ.get("LD_LIBRARY_PATH")]
        libraries = ":".join(filter(None, folders))
        environment = {**os.environ, "LD_LIBRARY_PATH": libraries, "GPUSIM_ARCH": "sm_90"}
        hopper = Accy(arguments.accy, "cuda", environment, matmul_kernel="wgmma")
        rank_tokens(hopper, halves[rows], halves[:SIMULATED_TOKENS])


if __name__ == "__main__":
    main()
