import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"
COMMAND = os.environ.get("ACCY_TEST_COMMAND", str(BUILD / "bin" / "accy"))
GPUSIM = os.environ.get("ACCY_TEST_GPUSIM", str(BUILD / "gpusim"))


class Accy:
    """The command, run in a folder of its own, with none of the developer's settings."""

    def __init__(self, folder, cache, device):
        self.folder = folder
        self.device = device
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("ACCY_", "GPUSIM_"))}
        self.env |= {"ACCY_CACHE_DIR": str(cache), "ACCY_TUNE_BUDGET": "0.05"}
        if device == "cuda":
            self.env["LD_LIBRARY_PATH"] = GPUSIM

    def call(self, *arguments, status=0, env=None, **options):
        """Runs it with exactly these arguments."""
        result = subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=self.env | (env or {}),
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 600, **options},
        )
        result.stderr = result.stderr.decode(errors="replace")
        assert result.returncode == status, result.stderr
        return result

    def start(self, *arguments, **options):
        return subprocess.Popen([COMMAND, *arguments], cwd=self.folder, env=self.env, **options)

    def __call__(self, *arguments, **options):
        """Runs it on this device."""
        return self.call("--device", self.device, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def save(self, name, array):
        np.save(self.folder / name, array)
        return name

    def write(self, name, contents):
        (self.folder / name).write_bytes(contents)
        return name

    def load(self, name):
        return np.load(self.folder / name)

    def compute(self, op, *arguments, outputs=1, **options):
        """The op's result, or a list of them. Arrays among the arguments are passed as files."""
        words = [
            self.save(f"in{i}.npy", word) if isinstance(word, np.ndarray) else word
            for i, word in enumerate(arguments)
        ]
        names = [f"out{i}.npy" for i in range(outputs)]
        self("run", op, *words, *(word for name in names for word in ("-o", name)), **options)
        results = [self.load(name) for name in names]
        return results if outputs > 1 else results[0]

    def files(self):
        return {file.name: file.read_bytes() for file in self.folder.iterdir() if file.is_file()}

    def fails(self, *arguments, status=2, **options):
        """The message of a call that must fail, and leave every file as it was."""
        before = self.files()
        result = self.call(*arguments, status=status, **options)
        assert self.files() == before
        assert "accy" in result.stderr
        assert status != 2 or not result.stdout
        return result.stderr

    def use_empty_cache(self):
        cache = self.folder / "cache"
        self.env["ACCY_CACHE_DIR"] = str(cache)
        return cache


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def accy(tmp_path, shared_cache):
    """On the CPU, for what does not depend on the device."""
    return Accy(tmp_path, shared_cache, "cpu")


@pytest.fixture(params=["cpu", "cuda"])
def each(request, tmp_path, shared_cache):
    """On the CPU, and then on gpusim."""
    return Accy(tmp_path, shared_cache, request.param)
