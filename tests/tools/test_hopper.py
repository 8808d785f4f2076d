"""wgmma by default from a bundle, and the cost model's fit, on gpusim."""

import csv
import json

import numpy as np
import pytest

pytestmark = pytest.mark.parametrize("each", ["cuda"], indirect=True)


def test_a_bundle_for_sm_90_has_wgmma_its_check_and_mma(each):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, (512, 512)).astype(np.float16) for _ in range(2))
    each.call(
        "compile",
        "matmul",
        "f16:512x512",
        "f16:512x512",
        "--arch=sm_90",
        "--bundle=b.accy",
        "--given-sizes",
    )
    each.use_empty_cache()
    each.env |= {"ACCY_BUNDLE": "b.accy", "ACCY_JIT": "off"}
    call = ["run", "matmul", each.save("a.npy", a), each.save("b.npy", b), "-o", "c.npy"]

    assert each.json(*call)["kernel"].startswith("wgmma_")
    np.testing.assert_array_equal(each.load("c.npy"), a.astype(float) @ b.astype(float))

    [verdict] = (each.folder / "cache").rglob("*.verdict*")
    verdict.write_text(verdict.read_text().replace("passed", "c holds 1 instead of 2"))
    result = each(*call, "--json")
    assert json.loads(result.stdout)["kernel"].startswith("mma_")
    assert "at hand" not in result.stderr
    np.testing.assert_array_equal(each.load("c.npy"), a.astype(float) @ b.astype(float))


def test_times_from_bench_and_tune_are_fitted(each):
    call = ["map", "f32:4096", "--expression", "max(e0, 1)", "--times", "times.csv"]
    timed = each.json("bench", *call, "--all", "--seconds", "0.01")["candidates"]
    each("tune", "copy", "f32:64x64@1,64", "--times", "times.csv")
    with (each.folder / "times.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["kernel"], int(row["ns"])) for row in rows[: len(timed)]} == {
        (candidate["name"], candidate["median_ns"]) for candidate in timed
    }
    assert rows[-1]["call"].startswith("copy ")

    [fitted] = each.json("fit", "times.csv")["architectures"]
    assert (fitted["architecture"], fitted["times"], fitted["skipped"]) == ("sm_90", len(rows), 0)
    assert fitted["after"]["error"] < fitted["before"]["error"]
    assert b"constexpr CudaRates kSm90 = {" in each("fit", "times.csv").stdout

    # As a spreadsheet saves it.
    with (each.folder / "saved.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0].keys(), quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(rows)
    assert each.json("fit", "saved.csv")["architectures"] == [fitted]


def test_times_on_the_cpu_are_fitted_too(each):
    call = ["copy", "f32:4096", "--device", "cpu", "--all", "--seconds", "0.01"]
    each("bench", *call, "--times", "times.csv")
    [fitted] = each.json("fit", "times.csv")["architectures"]
    assert (fitted["architecture"], fitted["skipped"], fitted["efficiencies"]) == ("cpu", 0, [])
    assert fitted["after"]["error"] <= fitted["before"]["error"]
    assert b"ACCY_RATE(l2_bytes_per_cycle, " in each("fit", "times.csv").stdout


def test_what_is_not_a_file_of_times_is_refused(each):
    each.write("notes.csv", b"my,notes\n")
    bench = ["bench", "copy", "f32:64", "--times"]
    assert "not a file of times" in each.fails(*bench, "notes.csv", "--device", "cuda")
    assert "not a file of times" in each.fails("fit", "notes.csv")
    header = b"device,architecture,multiprocessors,clock_ghz,memory_gbps,call,kernel,ns\n"
    each.write("bad.csv", header + b"x,sm_90,132,2,3000,copy f32:64,general,-5\n")
    assert 'line 2: ns is "-5"' in each.fails("fit", "bad.csv")
    each.write("old.csv", header + b"x,sm_90,132,2,3000,copy f32:64,gone,5\n")
    assert "no time of a candidate" in each.fails("fit", "old.csv")
