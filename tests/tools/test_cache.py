"""Compiling once: across processes, ahead of time, and the upkeep of the cache."""

import json
import struct

import pytest

COPY = ["copy", "f32:64x64@1,64"]
PROBLEMS = [["matmul", "f32:64x64", "f32:64x64"], ["sort", "f32:8x16"], ["scan", "i32:100000"]]
EM_X86_64 = 62
EM_CUDA = 190


def elf_machine(code):
    assert code[:4] == b"\x7fELF"
    return struct.unpack_from("<H", code, 18)[0]


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem[0])
def test_a_second_process_compiles_nothing_and_opens_no_compiler(each, problem):
    each.use_empty_cache()
    compiler = {"cpu": "libaccy_cpu_compiler", "cuda": "libnvrtc"}[each.device]
    first, second = (
        each("run", *problem, "-o", name, "--json", env={"LD_DEBUG": "files"})
        for name in ["first.npy", "second.npy"]
    )
    cold, cached = json.loads(first.stdout), json.loads(second.stdout)
    assert cold["compiled"] > 0
    assert (cold["cache_hits"], cold["tuned"], cold["selected_by"]) == (0, 0, "model")
    assert (cached["compiled"], cached["cache_hits"]) == (0, cold["compiled"])
    assert compiler in first.stderr
    assert compiler not in second.stderr
    assert each.files()["first.npy"] == each.files()["second.npy"]


def test_compile_fills_the_cache_for_one_candidate_or_all(each):
    each.use_empty_cache()
    names = [candidate["name"] for candidate in each.json("explain", *COPY)["candidates"]]
    assert each.json("compile", *COPY)["compiled"] == 1
    assert each.json("run", *COPY, "-o", "y.npy")["compiled"] == 0
    assert [part["candidate"] for part in each.json("compile", *COPY, "--all")["parts"]] == names
    assert each.json("run", *COPY, "--kernel", names[-1], "-o", "y.npy")["compiled"] == 0


@pytest.mark.parametrize("alpha", [str(2**62 + 1), str(2**64 - 1), "0.1", "1-2.5j"])
def test_explain_shows_a_scalar_exactly(accy, alpha):
    dtype = "u64" if alpha.isdigit() else "c64"
    report = accy.json("explain", "matmul", f"{dtype}:2x2", f"{dtype}:2x2", "--alpha", alpha)
    assert report["call"].startswith(f"matmul(alpha={alpha}) ")


def test_explain_and_emitting_source_compile_and_tune_nothing(each):
    cache = each.use_empty_cache()
    each.env["ACCY_TUNE"] = "blocking"
    report = each.json("explain", "matmul", "f32:1000000x1000000", "f32:1000000x1000000")
    times = [candidate["predicted_ns"] for candidate in report["candidates"]]
    assert times == sorted(times)
    assert report["kernel"] == report["candidates"][0]["name"]
    assert b'extern "C"' in each("compile", *COPY, "--emit", "source").stdout
    assert not cache.exists()


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"])
@pytest.mark.parametrize(("op", "inputs"), [("matmul", 2), ("sort", 1), ("scan", 1)])
def test_compile_for_a_gpu_that_is_not_there(accy, arch, op, inputs):
    accy.use_empty_cache()
    # Terabytes, which nothing may allocate.
    line = ["compile", op, *["f32:100000000x128x128"] * inputs, "--arch", arch]
    assert json.loads(accy.call(*line, "--json").stdout)["compiled"] > 0
    assert f".target {arch}".encode() in accy.call(*line, "--emit", "ptx").stdout
    assert elf_machine(accy.call(*line, "--emit", "cubin", "--part", "1").stdout) == EM_CUDA


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem[0])
def test_compile_for_a_named_cpu(accy, problem):
    code = accy.call("compile", *problem, "--arch", "x86-64-v3", "--emit", "object").stdout
    assert elf_machine(code) == EM_X86_64


def test_upkeep(accy):
    cache = accy.use_empty_cache()
    assert accy.json("cache", "info")["kernels"] == 0
    accy("tune", *COPY)
    files = sorted((cache / "kernels").iterdir())
    info = accy.json("cache", "info")
    assert (info["folder"], info["kernels"], info["tuning_results"]) == (str(cache), len(files), 1)
    assert info["bytes"] == sum(file.stat().st_size for file in files)
    names = sorted(entry["name"] for entry in accy.json("cache", "list")["kernels"])
    assert names == [file.stem for file in files]
    assert names[0].encode() in accy("cache", "list").stdout

    assert accy.json("cache", "verify")["damaged"] == []
    files[0].write_bytes(files[0].read_bytes()[:-1])
    assert accy.json("cache", "verify", status=1)["damaged"] == [names[0]]

    accy("cache", "clear")
    assert [accy.json("cache", "info")[key] for key in ["kernels", "tuning_results"]] == [0, 1]
    accy("cache", "clear", "--tuning")
    assert accy.json("cache", "info")["tuning_results"] == 0


def test_upkeep_without_a_cache(accy):
    accy.env["ACCY_CACHE_DIR"] = "off"
    assert accy.json("cache", "info")["folder"] is None
    assert accy.json("cache", "list")["kernels"] == []
    assert accy.json("cache", "clear")["removed"] == 0
