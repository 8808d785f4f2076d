"""The benchmark's filters and its CSV file, on gpusim, and what report.py makes of one."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools/bench"))
import report  # noqa: E402

HEADER = (
    "group,problem,threads,kind,machine,contender,version,role,median,unit,speed_up,low,high,rate,"
    "rate_unit,note\n"
)


def row(problem, kind, contender, role, median, speed_up="", group="sort", note=""):
    return (
        f'{group},"{problem}",1,{kind},cpu,{contender},,{role},{median},ns,{speed_up},,,,,{note}\n'
    )


@pytest.fixture
def bench(tmp_path):
    program = Path(os.environ["ACCY_TEST_COMMAND"]).with_name("accy_bench")
    folders = [os.environ["ACCY_TEST_GPUSIM"], str(Path(os.environ["ACCY_TEST_NVRTC"]).parent)]
    cache = program.parents[1] / "test-cache"
    variables = {"LD_LIBRARY_PATH": ":".join(folders), "ACCY_CACHE_DIR": str(cache)}
    return lambda *words: subprocess.run(
        [program, *words], cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
    )


def test_a_filter_is_a_whole_name_or_some_words(bench):
    def listed(words):
        return bench("--list", f"gpu-bench {words}").stdout.replace("gpu-bench ", "").splitlines()

    name = "matmul bf16 4096x4096x4096"
    assert listed(name) == [name]
    assert listed("4096x4096x4096 BF16") == [name, f"{name} a.T", f"{name} bias gelu"]
    for words, message in [("gpu-bench 409", "no problem matches"), ("gpu", "no group is called")]:
        result = bench(words)
        assert result.returncode != 0 and message in result.stderr


def test_random_problems_depend_only_on_the_seed(bench):
    def drawn(draws, seed):
        words = ["--list", "random choice", "--draws", str(draws), "--seed", str(seed)]
        return bench(*words).stdout.splitlines()

    three = drawn(3, seed=1)
    assert len(three) == 3 and drawn(5, seed=1)[:3] == three != drawn(3, seed=2)


def test_a_run_replaces_its_own_rows_and_drops_its_groups_stale_ones(bench, tmp_path):
    old = [
        row("copy f32 2^8", "copy", "accy", "accy", 7, group="gpu-host"),
        row("copy f32 2^8", "copy", "gone", "peer", 7, 1, group="gpu-host"),
        row("no longer listed", "copy", "accy", "accy", 7, group="gpu-host"),
        row("sort f32 2^5", "sort", "accy", "accy", 7, group="gpu-host"),
        row("copy f32 2^8", "copy", "accy", "accy", 7, group="other"),
    ]
    file = tmp_path / "results.csv"
    file.write_text(HEADER + "".join(old).replace('"', ""))
    assert bench("--csv", file, "gpu-host copy").returncode == 0
    rows = csv.DictReader(file.read_text().splitlines())
    assert [(r["group"], r["problem"], r["contender"], r["median"] == "7") for r in rows] == [
        ("gpu-host", "copy f32 2^8", "accy", False),
        ("gpu-host", "copy f32 2^8", "cuLaunchKernel, empty", False),
        ("gpu-host", "sort f32 2^5", "accy", True),
        ("other", "copy f32 2^8", "accy", True),
    ]


def test_a_file_of_something_else_is_left_alone(bench, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n")
    assert "not a file of benchmark results" in bench("--csv", "notes.csv", "gpu-host copy").stderr
    assert (tmp_path / "notes.csv").read_text() == "a,b\n"


def test_means_are_by_kind_and_against_the_fastest_peer(tmp_path):
    file = tmp_path / "results.csv"
    rows = [
        row("a, b", "random", "quick", "peer", 2, 2),
        row("a, b", "random", "slow", "peer", 9, 9),
        row("a, b", "random", "bare", "apart", 0.5, 0.5),
        row("c", "random", "slow", "peer", 8, 8),
        row("d", "sorted", "quick", "peer", 100, 100),
    ]
    file.write_text(HEADER + "".join(rows))
    assert report.ratios_table(report.ratios_of(report.read(file))).splitlines()[2:] == [
        "| sort: random | 4.00 | 2.00 |",
        "| sort: random, beside bare | 0.50 | 0.50 |",
        "| sort: sorted | 100 | 100 |",
    ]
    file.write_text(HEADER + row("a", "random", "accy", "accy", "", note="FAILED: disagrees"))
    with pytest.raises(SystemExit, match="disagrees"):
        report.read(file)


def test_the_docs_show_what_their_csv_holds():
    made = report.made_for(report.PAGE)
    assert len(made) > 1
    for file, text in made.items():
        assert file.read_text("utf-8") == text, "run tools/bench/report.py"
