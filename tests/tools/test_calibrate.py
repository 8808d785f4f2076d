"""The checks of machine code in tools/calibrate can fail, and count what they say."""

import os
import re
import sys
from pathlib import Path

import pytest
from conftest import COMMAND

pytest.importorskip("nvidia", reason="nvdisasm is missing")
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/calibrate"))

import machine_code
import nvrtc
import registers
from context import Context, ProgramError
from executed import executed

PRODUCT = "matmul f32:4096x4096 f32:4096x4096"


@pytest.fixture
def context(tmp_path):
    if not (library := os.environ.get("ACCY_TEST_NVRTC")):
        pytest.skip("ACCY_TEST_NVRTC does not name the build's NVRTC")
    context = Context(
        build=Path(COMMAND).parents[1],
        cuda=Path(library).parents[1],
        cache=tmp_path,
        families=["matmul"],
        kernel="tiled_128x128x8",
        chosen_profiles=["sm_80"],
        seeds=1,
        problems=None,
        jobs=1,
        releases=[],
        sample=1,
        seed=0,
    )
    context.releases = [nvrtc.own(context).release]
    return context


def audit(context, monkeypatch, edit, is_default):
    """Of one real kernel, whose source has been edited."""
    library = nvrtc.own(context).path
    uses = registers.uses_of(context, PRODUCT, "sm_80", [library])
    use = next(use for use in uses if use.candidate == context.kernel)
    edited = registers.Use(
        library, "sm_80", PRODUCT, use.candidate, is_default, use.name, edit(use.source)
    )
    monkeypatch.setattr(registers, "all_uses", lambda *_: iter([edited]))
    return registers.run(context)


def replacing(pattern, text):
    def edit(source):
        edited, count = re.subn(pattern, text, source)
        assert count == 1
        return edited

    return edit


def test_the_audit_passes_a_kernel_as_it_is(context, monkeypatch):
    assert audit(context, monkeypatch, str, is_default=True)


def test_any_candidate_fails_for_spills_in_its_main_loop(context, monkeypatch, capsys):
    # Four blocks of 256 threads leave each 64 registers, as many as it has sums.
    squeeze = replacing(r"kResidentBlocks\{2\}", "kResidentBlocks{4}")
    assert not audit(context, monkeypatch, squeeze, is_default=False)
    assert "local memory in its main loop" in capsys.readouterr().out


def test_only_a_default_fails_for_local_memory_elsewhere(context, monkeypatch, capsys):
    array = "volatile int kept[4]; kept[args.m % 4] = 1; if (kept[args.n % 4] == 2) return;"
    edit = replacing(r"\n  Tile tile;", array + " Tile tile;")
    assert audit(context, monkeypatch, edit, is_default=False)
    assert not audit(context, monkeypatch, edit, is_default=True)
    assert "FAULT" in (out := capsys.readouterr().out) and "spills 16 bytes" in out


def test_a_kernel_that_does_not_compile_fails(context, monkeypatch, capsys):
    assert not audit(context, monkeypatch, lambda source: source + "oops", is_default=False)
    assert "does not compile" in capsys.readouterr().out


def test_a_mistyped_candidate_is_refused_before_any_call_is_tried(context, monkeypatch):
    context.kernel = "tilde"
    monkeypatch.delattr(registers, "uses_of")
    with pytest.raises(ProgramError, match="no candidate passes the filters"):
        registers.run(context)


def test_a_call_that_once_spilled_must_still_reach_its_kernel(context, monkeypatch):
    call = "matmul f64:4096x4096 f64:4096x4096"
    monkeypatch.setattr(registers, "ONCE_SPILLED", [(call, "sm_80", context.kernel)])
    with pytest.raises(ProgramError, match="no longer fits"):
        registers.run(context)


def kernel_of(*lines):
    """From labels, and instructions with their stalls."""
    text = ".text.k:\n"
    for line in lines:
        if isinstance(line, str):
            text += f"{line}:\n"
        else:
            text += f"  /*0000*/ {line[0]} ; /* 0x0 */\n  /* 0x{line[1] << 41:016x} */\n"
    return machine_code.parse(text)[0]


def test_a_bank_conflict_is_three_reads_of_one_parity():
    code = kernel_of(
        ("FFMA R1, R2, R4, R7", 1),
        ("FFMA R1, R2.reuse, -R4, R6", 1),  # one
        ("FFMA R1, R2, R8, R10", 1),
        ("FFMA R1, R3, R5.reuse, R7", 1),  # two
        ("FFMA R1, R5, R3, R9", 1),  # three: it was kept for another position
        ("FFMA R1, R2, UR4, R6", 1),
    ).code
    assert machine_code.bank_conflicts(code) == 3


def test_the_main_loop_is_the_innermost_and_leaves_out_retries():
    kernel = kernel_of(
        ".L_x_0",
        ("HMMA.16816.F32 R0, R4, R8, R0", 1),
        ".L_x_1",
        ("@!P0 BRA `(.L_x_3)", 5),
        ".L_x_2",
        ("HMMA.16816.F32 R0, R4, R8, R0", 15),
        ("@P1 BRA `(.L_x_1)", 6),
        ("@P2 BRA `(.L_x_0)", 1),
        ("EXIT", 1),
        ".L_x_3",
        ("BRA `(.L_x_2)", 1),
    )
    assert [instruction.stall for instruction in kernel.main_loop()] == [5, 15, 6]


def test_executed_instructions_follow_the_turns_of_a_loop(context, tmp_path):
    if not (context.cuda / "bin/ptxas").exists():
        pytest.skip("there is no ptxas")
    candidate = "tiled_32x32x16"

    def count(k):
        command = context.run_command(f"matmul f32:32x{k} f32:{k}x32", candidate, tmp_path)
        return sum(executed(context, "sm_80", command).values())

    words = ["compile", "matmul", "f32:32x64", "f32:64x32", "--arch", "sm_80", "--emit", "source"]
    source = context.ask_accy(*words, "--kernel", candidate)["parts"][0]["code"]
    loop = machine_code.disassemble(nvrtc.own(context).compile(source, "sm_80").cubin)[
        0
    ].main_loop()
    # Two warps, and ten more stages of 16.
    assert count(224) - count(64) == pytest.approx(2 * 10 * len(loop), rel=0.02)
