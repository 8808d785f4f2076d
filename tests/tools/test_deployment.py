"""Record, tune and ship, as a user does it. Which kernel wins is the clock's to say."""

import contextlib
import json
import os
import pty
import shlex
import shutil
import signal
import subprocess

import numpy as np
import pytest
from conftest import COMMAND
from test_choosing import record, table

SIZES = [16, 48, 144, 432]
COPIES = "".join(f"copy f32:{size}x32@1,{size}\n" for size in SIZES).encode()


@pytest.fixture
def tuner(accy, shared_cache):
    """With the kernels of other tests, and tuning results of its own."""
    (shared_cache / "kernels").mkdir(mode=0o700, exist_ok=True)
    cache = accy.use_empty_cache()
    cache.mkdir(mode=0o700)
    (cache / "kernels").symlink_to(shared_cache / "kernels")
    accy.env["ACCY_TUNE_BUDGET"] = "0.005"
    return accy


def lines_of(report):
    return [problem["line"].removesuffix(" --device cpu") for problem in report["problems"]]


def winners_of(*reports):
    problems = [problem for report in reports for problem in report["problems"]]
    return sorted((p["key"]["extents"], p["kernel"]) for p in problems if p.get("winner"))


def rows_of(accy, name):
    return sorted((r["extents"], r["kernel"]) for r in accy.json("table", "show", name)["records"])


@pytest.mark.parametrize(
    "line",
    [
        "scan i32:9x5 --axis 0 --combine 'a ^ b' --out i64:9x5@1,9 --align 4,8 --prepared",
        "scan i32:40 --out i32:40 --in-place out --deterministic",
        "copy f32:6x6@1,6 --overlapped x --kernel general",
    ],
    ids=["layouts", "in-place", "overlap"],
)
def test_a_recorded_line_is_the_call_that_made_it(each, line):
    words = shlex.split(line)
    each("run", *words, "-o", "y.npy", env={"ACCY_RECORD": "calls.txt"})
    if each.device == "cpu":  # whose kernels take any alignment
        line = line.replace(" --align 4,8", "")
    assert each.files()["calls.txt"].decode() == f"{line} --device {each.device}\n"
    assert each.json("compile", "--workload", "calls.txt")["calls"] == 1


def test_a_bundle_runs_with_no_compiler_and_no_cache(each):
    x = np.arange(-40, 200, dtype=np.int32).reshape(3, 80)
    call = ["scan", each.save("x.npy", x), "--dtype", "i32", "--combine", "a +\n b"]
    each("run", *call, "-o", "y.npy", env={"ACCY_RECORD": "calls.txt"})
    plan = each.json("explain", *call)
    key, other = plan["key"], plan["candidates"][1]["name"]
    fields = [key["type"], key["family_version"], key["extents"], other.encode()]
    each.write("t.aqt", table(record(int(key["device"], 16), "scan", plan["operation"], *fields)))
    # The architecture's stand-in is not the device of the row, whose kernel must be packed anyway.
    [device] = each.json("devices")["devices"]
    architecture = device["target"].split(",")[0]
    packing = ["compile", "--workload", "calls.txt", "--bundle", "app.bundle", "--given-sizes"]
    each.call(*packing, "--arch", architecture, env={"ACCY_TABLE": "t.aqt"})
    assert rows_of(each, "app.bundle") == [(key["extents"], other)]

    shipped = {"ACCY_BUNDLE": "app.bundle", "ACCY_JIT": "off", "ACCY_CACHE_DIR": "/dev/null/no"}
    result = each("run", *call, "-o", "z.npy", "--json", env=shipped)
    report = json.loads(result.stdout)
    assert (report["kernel"], report["selected_by"], report["compiled"]) == (other, "table", 0)
    assert np.array_equal(each.load("z.npy"), np.cumsum(x, axis=-1))
    each("run", *call, "-o", "z.npy", "--kernel", "general", env=shipped)
    missing = each.fails("run", "sort", "x.npy", "-o", "z.npy", status=1, env=shipped)
    assert "app.bundle" in missing
    assert f"workload: sort i32:3x80 --device {each.device}" in missing

    again = ["compile", "--workload", "app.bundle", "--bundle", "new", "--given-sizes"]
    each.call(*again, "--arch", architecture)
    assert each.files()["new"] == each.files()["app.bundle"]
    each.write("app.bundle", each.files()["new"][:-9] + b"\0" * 9)
    assert "app.bundle" in each.fails("run", *call, "-o", "z.npy", env=shipped)


def test_a_bundle_of_one_call_runs_it_at_other_sizes(each):
    each("compile", "gather", "f32:100x16", "i64:16", "--bundle", "b")
    shipped = {"ACCY_BUNDLE": "b", "ACCY_JIT": "off", "ACCY_CACHE_DIR": "off"}
    random = np.random.default_rng(1)
    for rows, width, count in [(1, 1, 1), (7, 1, 300), (50, 3, 1), (9, 1001, 5), (3, 8, 0)]:
        x = random.standard_normal((rows, width)).astype(np.float32)
        indices = random.integers(0, rows, count)
        inputs = [each.save("x.npy", x), each.save("i.npy", indices)]
        assert each("run", "gather", *inputs, "-o", "y.npy", env=shipped).stderr == ""
        assert np.array_equal(each.load("y.npy"), x[indices])


def test_a_bundle_has_the_kernel_of_a_near_row_for_any_count_of_threads(accy):
    call = ["copy", "f32:96x96@1,96"]
    plan = accy.json("explain", *call, env={"ACCY_THREADS": "1"})
    key, other = plan["key"], plan["candidates"][2]["name"]
    extents = [extent + (extent > 1) for extent in key["extents"]]
    fields = [key["type"], key["family_version"], extents, other.encode()]
    accy.write("t.aqt", table(record(int(key["device"], 16), "copy", plan["operation"], *fields)))
    [device] = accy.json("devices")["devices"]
    packing = ["compile", *call, "--bundle", "b", "--given-sizes"]
    accy.call(*packing, "--arch", device["target"].split(",")[0], env={"ACCY_TABLE": "t.aqt"})
    shipped = {"ACCY_BUNDLE": "b", "ACCY_JIT": "off", "ACCY_CACHE_DIR": "off"}
    for threads in ["1", "2"]:
        report = accy.json("run", *call, "-o", "y.npy", env=shipped | {"ACCY_THREADS": threads})
        assert (report["kernel"], report["selected_by"]) == (other, "nearest")


@pytest.mark.parametrize(
    ("shape", "flags"),
    [("20000x4x4", "--prepared --kernel exact"), ("1x4000000", "")],
    ids=["exact", "long row"],
)
def test_a_bundle_for_an_architecture_has_the_choice_of_any_count_of_threads(accy, shape, flags):
    op = ["matmul", f"f32:{shape}"] if flags else ["scan"]
    call = [*op, f"f32:{shape}", *flags.split()]
    [device] = accy.json("devices")["devices"]
    architecture = device["target"].split(",")[0]
    accy.call("compile", *call, "--bundle", "b", "--given-sizes", "--arch", architecture)
    shipped = {"ACCY_BUNDLE": "b", "ACCY_JIT": "off", "ACCY_CACHE_DIR": "off"}
    for threads in ["1", "2", "64"]:
        wanted = accy.json("explain", *call, env={"ACCY_THREADS": threads})["kernel"]
        env = shipped | {"ACCY_THREADS": threads}
        assert accy.json("run", *call, "-o", "y.npy", env=env)["kernel"] == wanted


@pytest.mark.parametrize("op", ["matmul", "syrk"])
def test_a_bundles_last_resort_serves_sums_of_any_length(each, op):
    def call(k):
        return [op, f"f32:8x{k}", *([f"f32:{k}x8"] if op == "matmul" else [])]

    each.json(
        "compile", *call(64), "--kernel", "general", "--bundle", "short.bundle", "--given-sizes"
    )
    offline = {"ACCY_BUNDLE": "short.bundle", "ACCY_JIT": "off", "ACCY_CACHE_DIR": "empty"}
    assert each.json("explain", *call(1 << 20), env=offline)["kernel"] == "general"


@pytest.mark.parametrize("each", ["cuda"], indirect=True)
def test_the_tuners_tensors_count_together_against_a_gpus_memory(each):
    call = ["tune", "copy", "f32:300000", "--device", "cuda"]
    assert "more than half" in each.fails(*call, status=1, env={"GPUSIM_MEMORY": str(4 << 20)})


def test_one_bundle_holds_several_architectures(accy):
    architectures = ["--arch", "sm_80", "--arch", "x86-64-v2,x86-64-v3", "--given-sizes"]
    report = accy.call("compile", "copy", "u8:64", "--bundle", "b", *architectures, "--json")
    assert json.loads(report.stdout)["targets"] == ["sm_80", "x86-64-v2", "x86-64-v3"]


def test_a_workload_as_users_save_it_is_tuned_once(tuner):
    text = b"\xef\xbb\xbf# calls\r\n\r\n" + COPIES.upper().replace(b"\n", b" --DEVICE CPU # c\r\n")
    first = tuner.json("tune", "--workload", tuner.write("w", text + COPIES.rstrip()), "-o", "t")
    assert lines_of(first) == COPIES.decode().splitlines()
    assert first["tuned"] == len(SIZES)
    assert rows_of(tuner, "t") == winners_of(first)
    assert "measured 0 problems, kept 4" in tuner("tune", "--workload", "w").stdout.decode()
    assert tuner.json("tune", "--workload", "w", "--again")["tuned"] == len(SIZES)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (b"fft f32:8", "no op"),
        (b"copy f32:8 --fast", "--fast"),
        (b"copy 'f32:8", "not closed"),
        (b"matmul f32:2x3 f32:2x3", "inner sizes"),
        (b"copy f32:8 --align 3,4", "power of two"),
        (b"copy f32:2N --grid N=1..4", "not a spec"),
        (b"copy f32:N --grid N=4..1", "rise"),
        (b"copy f32:AxBxC --grid A=1..9999999999:1.1,B=1..9999999999:1.1,C=1..99", "limit"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_measured(tuner, line, fault):
    message = tuner.fails("tune", "--workload", tuner.write("w", COPIES + line), "-o", "t")
    assert '"w" line 5' in message
    assert fault in message
    assert tuner.json("cache", "info")["tuning_results"] == 0


def test_a_grid_is_bisected_where_the_winner_changes(tuner):
    grid = ["tune", "copy", "f32:Mx32@1,M", "--grid", "M=16..256:4"]
    plan = tuner.json("explain", "copy", "f32:16x32@1,16")
    key, (first, second) = plan["key"], (c["name"].encode() for c in plan["candidates"][:2])

    def sizes_given(*kernels):
        """Without a cache, the rows of -o count as measured, so they can script the winners."""
        rows = []
        for size, kernel in zip([16, 64, 256], kernels, strict=True):
            extents = [size if extent == 16 else extent for extent in key["extents"]]
            fields = [key["type"], key["family_version"], extents, kernel]
            rows.append(record(int(key["device"], 16), "copy", plan["operation"], *fields))
        report = tuner.json(
            *grid, "-o", tuner.write("t", table(*rows)), env={"ACCY_CACHE_DIR": "off"}
        )
        return [int(line.split("@1,")[1]) for line in lines_of(report)]

    assert sizes_given(first, first, first) == [16, 64, 256]
    sizes = sizes_given(first, first, second)
    assert sizes[:4] == [16, 64, 256, 128]
    assert all(64 < size < 256 for size in sizes[3:])


def test_an_ops_own_grid_serves_without_tensors(tuner):
    report = tuner.json(
        "tune", "scan", "--reverse", "--grid", "R=2,C=2,N=64..128", "--shard", "1/2"
    )
    assert lines_of(report) == ["scan f32:2x128 --reverse", "scan f32:128x2 --axis 0 --reverse"]


def test_an_interrupted_run_shows_progress_keeps_its_results_and_resumes(tuner):
    sweep = ["tune", "copy", "f32:Mx32@1,M", "--grid", "M=16..1500:1.1", "--device", "cpu"]
    screen, terminal = pty.openpty()
    process = tuner.start(*sweep, "-o", "t", "--json", stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"] 2/" not in shown:
        shown += os.read(screen, 1000)
    process.send_signal(signal.SIGINT)
    first = json.loads(process.communicate()[0])
    with contextlib.suppress(OSError):
        shown += os.read(screen, 100_000)
    assert process.returncode == 1
    assert b"resumes" in shown
    assert rows_of(tuner, "t") == winners_of(first)
    second = json.loads(tuner.call(*sweep, "--json").stdout)
    kept = [problem for problem in second["problems"] if not problem["measured"]]
    assert len(kept) == first["tuned"] >= 2
    assert second["tuned"] > 0


def test_shards_cover_a_workload_counted_from_0_or_1_or_by_slurm(tuner):
    def share(*flags, **variables):
        return lines_of(tuner.json("tune", "--workload", "w", *flags, env=variables))

    calls = tuner.write("w", COPIES) and COPIES.decode().splitlines()
    assert share("--shard", "0/2") == share("--shard", "2/2") == calls[0::2]
    assert share("--shard", "1/2") == calls[1::2]
    batch = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "1", "SLURM_NTASKS": "2"}
    assert share(**batch) == calls
    assert share(**batch, SLURM_STEP_NUM_TASKS="2") == calls[1::2]
    shell = batch | {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PTY_PORT": "40000"}
    assert share(**shell) == share(**shell, PMI_RANK="1", PMI_SIZE="2") == calls
    assert share(**shell, PMI_RANK="1", PMI_SIZE="2", MPI_LOCALRANKID="1") == calls[1::2]
    assert "--shard" in tuner.fails("tune", "--workload", "w", "--shard", "3/2")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_two_ranks_take_a_gpu_each_and_add_to_one_table(each):
    each.use_empty_cache()
    each.env |= {"ACCY_TUNE_BUDGET": "0.005", "GPUSIM_DEVICES": "2"}
    local = [
        "--host",
        "localhost:2",
        "--mca",
        "btl",
        "self,vader",
        "--mca",
        "oob_tcp_if_include",
        "lo",
    ]
    tune = [COMMAND, "tune", "--workload", each.write("w", COPIES), "-o", "t", "--json"]
    script = shlex.join([*tune, "--device", each.device]) + " > rank$OMPI_COMM_WORLD_RANK"
    options = [
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
        "--mca",
        "plm",
        "isolated",
    ]
    mpirun = ["mpirun", "-n", "2", *local, *options, "sh", "-c", script]
    subprocess.run(mpirun, cwd=each.folder, env=each.env, check=True, timeout=600)

    reports = [json.loads(each.files()[f"rank{rank}"]) for rank in range(2)]
    for rank, report in enumerate(reports):
        assert (report["shard"], report["shards"], report["tuned"]) == (rank, 2, 2)
        place = "cpu" if each.device == "cpu" else f"cuda:{rank}"
        assert {problem["device"] for problem in report["problems"]} == {place}
    assert rows_of(each, "t") == winners_of(*reports)
    assert set(each.files()) == {"w", "t", "rank0", "rank1"}


def test_merge_keeps_foreign_records_and_the_later_file_wins(accy):
    def row(size, kernel):
        return record(5, "fft", "radix=2", "f16", 3, [size], kernel)

    accy.write("a", table(row(1, b"a"), row(2, b"a")))
    accy.write("b", table(row(2, b"b"), row(3, b"b")))
    accy("table", "merge", "a", "b", "-o", "a")
    assert accy.files()["a"] == table(row(1, b"a"), row(2, b"b"), row(3, b"b"))
    assert '"cut"' in accy.fails("table", "merge", "a", accy.write("cut", table()[:-1]), "-o", "b")


def test_deterministic_gives_the_same_bytes_in_every_process(accy):
    results = set()
    for process in range(10 if os.environ.get("ACCY_TEST_FULL") else 4):
        tune = ["blocking", "background"][process // 2 % 2]
        settings = {"ACCY_TUNE": tune, "ACCY_THREADS": str(1 + process % 2)}
        call = ["matmul", "f32:64x65536", "f32:65536x64", "--deterministic"]
        assert accy.json("run", *call, "-o", "c.npy", env=settings)["tuned"] == 0
        results.add(accy.files()["c.npy"])
    assert len(results) == 1


def test_source_is_emitted_with_compiling_off(accy):
    off = {"ACCY_JIT": "off", "ACCY_CACHE_DIR": "off"}
    assert b"extern" in accy("compile", "scan", "f32:9", "--emit", "source", env=off).stdout
