"""Tables, tuning, timing and testing candidates. Tables are packed here, from the format alone."""

import fcntl
import json
import os
import re
import struct
import subprocess
import time

import numpy as np
import pytest

COPY = ["copy", "f32:96x96@1,96"]
TYPE_CODES = ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32"]


def text_fingerprint(text):
    state = 0xCBF29CE484222325
    for byte in struct.pack("<Q", len(text)) + text.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return state


def record(device, family, operation, dtype, version, extents, kernel):
    fingerprints = [device, text_fingerprint(family), text_fingerprint(operation)]
    key = struct.pack("<3Q3I", *fingerprints, TYPE_CODES.index(dtype), version, len(extents))
    name = struct.pack("<I", len(kernel)) + kernel
    return key + struct.pack(f"<{len(extents)}Q", *extents) + name + struct.pack("<QQI", 10, 15, 7)


def table(*records):
    return struct.pack("<3I", 0x41515432, 1, len(records)) + b"".join(records)


FOREIGN = record(2**64 - 1, "fft", "radix=2", "f16", 3, [2**40, 5], b"\xffbutterfly\n")


def test_a_row_changes_the_choice_and_explain_says_why(each):
    x = np.random.default_rng(0).integers(-9, 9, (3, 500), np.int32)
    problem = ["scan", each.save("x.npy", x), "--dtype", "i32"]
    before = each.json("explain", *problem)
    key, other = before["key"], before["candidates"][1]["name"]
    assert before["selected_by"] == "model"
    assert before["kernel"] != other
    fields = [key["type"], key["family_version"], key["extents"], other.encode()]
    row = record(int(key["device"], 16), "scan", before["operation"], *fields)
    each.env["ACCY_TABLE"] = each.write("mine.aqt", table(FOREIGN, row))

    for report in each.json("explain", *problem), each.json("run", *problem, "-o", "y.npy"):
        assert (report["kernel"], report["selected_by"]) == (other, "table")
    assert np.array_equal(each.load("y.npy"), np.cumsum(x, axis=-1))
    assert re.search(
        f"(?s)why .*mine.aqt. names {other}", each("explain", *problem).stdout.decode()
    )
    pinned = each.json("explain", *problem, "--kernel", before["kernel"])
    assert (pinned["kernel"], pinned["selected_by"]) == (before["kernel"], "pin")
    assert each.json("explain", *problem, "--deterministic")["selected_by"] == "model"


def test_a_key_tuned_in_one_process_is_not_tuned_in_the_next(each):
    each.use_empty_cache()
    each.env["ACCY_TUNE"] = "blocking"
    first, second = (each.json("run", *COPY, "-o", "y.npy") for _ in range(2))
    assert first["tuned"] == 1
    assert (second["tuned"], second["compiled"], second["kernel"]) == (0, 0, first["kernel"])


def test_tune_and_export_add_to_a_table(each):
    each.use_empty_cache()
    report = each.json("tune", *COPY, "-o", each.write("t.aqt", table(FOREIGN)))
    assert len(report["candidates"]) >= 2
    # Whether one wins depends on the clock, so a tie must be right too.
    won = [report["key"] | report["winner"]] if report["winner"] else []
    assert each.json("table", "show", "t.aqt")["records"][:-1] == won
    assert each.files()["t.aqt"].endswith(FOREIGN)
    assert each.json("explain", *COPY)["selected_by"] == ("tuned" if won else "model")

    each("table", "export", "-o", "new.aqt")
    assert each.json("table", "show", "new.aqt")["records"] == won
    each("table", "export", "-o", each.write("old.aqt", table(FOREIGN)))
    assert each.files()["old.aqt"] == each.files()["t.aqt"]
    elsewhere = {"ACCY_CACHE_DIR": "off", "ACCY_TABLE": "new.aqt"}
    assert each.json("explain", *COPY, env=elsewhere)["selected_by"] == (
        "table" if won else "model"
    )


def test_show_gives_every_field(accy):
    name = accy.write("t.aqt", table(FOREIGN))
    assert accy.json("table", "show", name)["records"] == [
        {
            "device": "f" * 16,
            "family": f"{text_fingerprint('fft'):016x}",
            "family_name": None,
            "family_version": 3,
            "operation": f"{text_fingerprint('radix=2'):016x}",
            "type": "f16",
            "extents": [2**40, 5],
            "kernel": "\ufffdbutterfly\n",
            "winner_ns": 10,
            "runner_up_ns": 15,
            "samples": 7,
        }
    ]
    assert len(accy("table", "show", name).stdout.splitlines()) == 3


@pytest.mark.parametrize(
    ("contents", "fault"),
    [(table(FOREIGN)[:-1], "truncated"), (table() + b"\0", "trailing"), (b"TABLE" * 4, "magic")],
    ids=["truncated", "trailing", "magic"],
)
def test_a_bad_table_is_refused_wherever_it_is_used(accy, contents, fault):
    name = accy.write("t.aqt", contents)
    assert fault in accy.fails("table", "show", name)
    assert fault in accy.fails("tune", *COPY, "-o", name)
    assert fault in accy.fails("run", *COPY, "-o", "y.npy", env={"ACCY_TABLE": name})


def test_a_file_of_another_kind_is_named_for_what_it_is(accy):
    aqt = accy.write("t.aqt", table(FOREIGN))
    report = accy.write("t.json", accy("table", "show", aqt, "--json").stdout)
    for message in (
        accy.fails("table", "merge", report, "-o", "u.aqt"),
        accy.fails("explain", *COPY, env={"ACCY_TABLE": report}),
    ):
        assert "JSON text" in message
        assert "table export" in message
    assert "is a tuning table" in accy.fails("explain", *COPY, env={"ACCY_BUNDLE": aqt})
    assert "is a tuning table" in accy.fails("tune", "--workload", aqt)
    assert "is a tuning table" in accy.fails("explain", "copy", aqt)


def test_a_table_waits_for_a_writer_whose_flock_it_cannot_see(accy):
    source = accy.write("t.aqt", table(FOREIGN))
    accy("table", "merge", source, "-o", "all.aqt")
    accy.use_empty_cache()
    # This one stops at its report, with the lock held.
    read, write = os.pipe()
    os.write(write, bytes(fcntl.fcntl(write, fcntl.F_GETPIPE_SZ)))
    first = accy.start("table", "export", "-o", "all.aqt", stdout=write)
    while not list(accy.folder.glob(".accy-*.held")):
        time.sleep(0.01)
    next(accy.folder.glob(".accy-*.lock")).unlink()
    second = accy.start("table", "export", "-o", "all.aqt", stdout=subprocess.DEVNULL)
    with pytest.raises(subprocess.TimeoutExpired):
        second.wait(0.5)
    os.read(read, 1 << 20)
    assert first.wait() == second.wait() == 0
    assert not list(accy.folder.glob(".accy-*"))


def test_bench_times_the_chosen_kernel_or_all_that_fit(each):
    plan = each.json("explain", *COPY)
    one = each.json("bench", *COPY, "--seconds", "0.02")
    assert one["kernel"] == plan["kernel"]
    assert one["median_ns"] > 0
    every = each.json("bench", *COPY, "--all", "--seconds", "0.02")
    medians = {candidate["name"]: candidate["median_ns"] for candidate in every["candidates"]}
    assert set(medians) == {candidate["name"] for candidate in plan["candidates"]}
    assert every["median_ns"] == medians[plan["kernel"]]
    assert each("bench", "copy", "f32:0", "--seconds", "0.02").stdout.count(b"none") == 2


def test_selftest_filters_and_counts(each):
    plan = each.json("explain", *COPY)
    names = [c["name"] for c in plan["candidates"] + plan["unfit"] if "transpose" in c["name"]]
    line = ["selftest", "copy", "--kernel", "transpose", "--runs", "1", "--seed", "5"]
    assert each(*line).stdout.decode().endswith(f"\n{len(names)} passed, 0 failed, 0 skipped\n")
    results = each.json(*line)["results"]
    assert sorted((r["kernel"], r["outcome"], r["runs"]) for r in results) == [
        (name, "passed", 1) for name in sorted(names)
    ]


def test_selftest_lists_candidates_and_takes_a_whole_name(each):
    plan = each.json("explain", *COPY)
    listed = each.json("selftest", "copy", "--list")
    names = [candidate["name"] for candidate in plan["candidates"] + plan["unfit"]]
    names.append("decode")  # which only quantised tensors are offered
    assert sorted(result["kernel"] for result in listed["results"]) == sorted(names)
    assert (listed["skipped"], listed["compiled"]) == (len(names), 0)
    line = ["selftest", "copy", "--exact", "--runs", "1", "--repeats", "3", "--pass-over", "2"]
    line += ["--kernel"]
    assert each.json(*line, "general")["passed"] == 1
    each(*line, "genera", status=2)


def test_selftest_names_each_call_before_it_and_its_verdict_at_once(each):
    line = ["selftest", "copy", "--without", "transpose", "--runs", "1", "--seed", "5"]
    names = [result["kernel"] for result in each.json(*line)["results"]]
    assert "general" in names and not any("transpose" in name for name in names)
    lines = each(*line, "--trace").stdout.decode().splitlines()
    for name, before, after in zip(names, lines[0:-2:2], lines[1:-2:2], strict=True):
        assert before.startswith(f"running  {name} on ")
        assert after == f"passed   copy {name}: 1 run"
    each(*line, "--kernel", "transpose", status=2)


def test_a_selftest_that_cannot_run_its_kernels_fails(accy):
    accy.use_empty_cache()
    result = accy("selftest", "copy", "--kernel", "general", status=1, env={"ACCY_JIT": "off"})
    assert result.stdout.endswith(b"\n0 passed, 1 failed, 0 skipped\n")


def test_devices_have_the_fingerprints_that_keys_use(each):
    report = json.loads(each.call("devices", "--json").stdout)
    plan = each.json("explain", *COPY)
    [device] = [device for device in report["devices"] if device["device"] == plan["device"]]
    assert device["fingerprint"] == plan["key"]["device"]
    assert {"NVRTC", "CPU compiler"} <= {lib["name"] for lib in report["libraries"] if lib["found"]}
    assert device["fingerprint"].encode() in each("devices").stdout
