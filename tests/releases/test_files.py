"""What each release wrote, with make.py, opens whole, and its rows still choose.

The GPU is gpusim's, which is the same everywhere. The CPU that was measured is not, so its rows are
given the fingerprint of an architecture, and nothing else in them changes.
"""

import json
import lzma
import os
import shlex
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("ACCY_TEST_BUILD", HERE.parents[1] / "build"))
ARCHITECTURE = "x86-64-v3"
ITS_FINGERPRINT = "337320fab4e343a3"  # as 0.1.0 gave it


class Release:
    def __init__(self, folder, scratch):
        self.folder = folder
        self.scratch = scratch
        self.records = json.loads((folder / "table.json").read_text())["records"]
        self.choices = json.loads((folder / "choices.json").read_text())
        on_cpu = (choice for line, choice in self.choices.items() if line.endswith("--device cpu"))
        self.cpu = next(on_cpu)["key"]["device"]
        self.bundle = scratch / "app.bundle"
        self.bundle.write_bytes(lzma.decompress((folder / "app.bundle.xz").read_bytes()))

    def accy(self, *arguments, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ACCY_", "GPUSIM_"))}
        settings = {"ACCY_CACHE_DIR": "off", "LD_LIBRARY_PATH": BUILD / "gpusim", **settings}
        command = [BUILD / "bin/accy", *arguments, "--json"]
        return json.loads(subprocess.check_output(command, env=inherited | settings))

    def records_in(self, file):
        return self.accy("table", "show", file)["records"]

    def cache_with_results(self, cpu):
        """A cache folder with the release's results, in which the CPU has that fingerprint."""
        folder = self.scratch / "cache/tuning"
        folder.mkdir(parents=True)
        for result in (self.folder / "tuning").iterdir():
            name, text = (part.replace(self.cpu, cpu) for part in (result.name, result.read_text()))
            (folder / name).write_text(text)
        return folder.parent

    def table_for_architecture(self):
        old, new = (bytes.fromhex(device)[::-1] for device in (self.cpu, ITS_FINGERPRINT))
        table = self.scratch / "table.aqt"
        table.write_bytes((self.folder / "table.aqt").read_bytes().replace(old, new))
        return table

    def expect_same_choices(self, devices, **settings):
        for line, then in self.choices.items():
            *call, _, device = shlex.split(line)
            if device not in devices:
                continue
            target = ["--arch", ARCHITECTURE] if device == "cpu" else ["--device", device]
            now = self.accy("explain", *call, *target, **settings)
            fingerprint = ITS_FINGERPRINT if device == "cpu" else then["key"]["device"]
            assert now["key"] == then["key"] | {"device": fingerprint}, line
            if call[0] == "einsum":
                # Its rows are those of its steps, which are the only f64 products.
                rows = [
                    record["kernel"]
                    for record in self.records
                    if (record["device"], record["type"]) == (then["key"]["device"], "f64")
                ]
                assert sorted(step.split()[-1] for step in now["steps"]) == sorted(rows), line
            else:
                assert now["kernel"] == then["kernel"], line
                assert now["selected_by"] in ("table", "tuned"), line


@pytest.fixture(params=sorted(HERE.glob("*/calls.txt")), ids=lambda file: file.parent.name)
def release(request, tmp_path):
    return Release(request.param.parent, tmp_path)


def test_the_table_and_the_bundle_open_whole(release):
    assert release.records_in(release.folder / "table.aqt") == release.records
    assert release.records_in(release.bundle) == release.records


def test_the_results_open_whole(release):
    exported = release.scratch / "exported.aqt"
    cache = release.cache_with_results(release.cpu)
    release.accy("table", "export", "-o", exported, ACCY_CACHE_DIR=cache)
    assert release.records_in(exported) == release.records


def test_the_tables_rows_choose(release):
    release.expect_same_choices(["cpu", "cuda"], ACCY_TABLE=release.table_for_architecture())


def test_the_results_choose(release):
    cache = release.cache_with_results(ITS_FINGERPRINT)
    release.expect_same_choices(["cpu", "cuda"], ACCY_CACHE_DIR=cache)


def test_the_bundles_rows_choose(release):
    release.expect_same_choices(["cuda"], ACCY_BUNDLE=release.bundle)


def test_the_workload_compiles_and_so_does_the_bundles(release):
    for workload in (release.folder / "calls.txt", release.bundle):
        report = release.accy(
            "compile", "--workload", workload, ACCY_CACHE_DIR=BUILD / "test-cache"
        )
        assert report["calls"] == len(release.choices)
