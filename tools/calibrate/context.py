"""What every stage is given: the build, the filters, and ways to run programs on gpusim."""

import hashlib
import json
import os
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

HERE = Path(__file__).resolve().parent
PROFILES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90"]

# For one program. NVRTC can loop for ever.
MOST_SECONDS = 900
# For counting: blocks run one at a time and in order, so that none waits for another.
ONE_BY_ONE = {
    "GPUSIM_CHECKS": 0,
    "GPUSIM_MULTIPROCESSORS": 4,
    "GPUSIM_RESIDENT_BLOCKS": 1,
    "GPUSIM_BLOCK_ORDER": "ascending",
}

Item = TypeVar("Item")
Result = TypeVar("Result")


class SkippedError(Exception):
    pass


class ProgramError(Exception):
    pass


@dataclass
class Context:
    build: Path
    cuda: Path
    cache: Path
    families: list[str]
    kernel: str
    chosen_profiles: list[str]
    seeds: int
    problems: int | None
    jobs: int
    releases: list[str]
    sample: int | None
    seed: int
    stage: str = ""

    @property
    def folder(self) -> Path:
        return self.build / "calibrate"

    @property
    def accy(self) -> Path:
        return self.build / "bin/accy"

    def forms_file(self, stage: str) -> Path:
        return self.folder / f"{stage}.forms"

    def profiles(self, default: Sequence[str]) -> list[str]:
        return self.chosen_profiles or list(default)

    def wants(self, family: str) -> bool:
        return not self.families or family in self.families

    def toolkit_program(self, name: str) -> Path:
        program = self.cuda / "bin" / name
        if not program.exists():
            raise SkippedError(f"there is no {program}")
        return program

    def run(self, command: Sequence[object], **env: object) -> subprocess.CompletedProcess[str]:
        """Runs a program on gpusim, with none of the caller's gpusim or accy settings."""
        libraries = [self.build / "gpusim", self.cuda / "lib64", self.cuda / "lib"]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GPUSIM_", "ACCY_"))}
        settings = {
            "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
            "GPUSIM_FORMS": self.forms_file(self.stage),
            "ACCY_CACHE_DIR": self.cache / "accy-cache",
            "TRITON_CACHE_DIR": self.cache / "triton-cache",
        } | env
        return subprocess.run(
            [str(word) for word in ["timeout", "--foreground", "-v", MOST_SECONDS, *command]],
            env=inherited | {name: str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
        )

    def must_run(
        self, command: Sequence[object], **env: object
    ) -> subprocess.CompletedProcess[str]:
        result = self.run(command, **env)
        if result.returncode != 0:
            shown = " ".join(map(str, command))
            raise ProgramError(f"{shown}\n{result.stdout[-2000:]}{result.stderr[-4000:]}")
        return result

    def show(self, command: Sequence[object], **env: object) -> bool:
        """Prints the program's output, and returns whether it succeeded."""
        result = self.run(command, **env)
        print(result.stdout + result.stderr, end="", flush=True)
        return result.returncode == 0

    def ask_accy(self, *words: object, **env: object) -> Any:
        return json.loads(self.must_run([self.accy, *words, "--json"], **env).stdout)

    def run_command(self, call: str, candidate: str, folder: Path) -> list[object]:
        """`accy run` with the candidate pinned, and its outputs in the folder."""
        words = call.split()
        inputs = sum(":" in word for word in words)
        outputs = 2 if words[0].endswith("topk") or (words[0] == "sort" and inputs == 2) else 1
        files = [word for i in range(outputs) for word in ["-o", folder / f"out{i}.npy"]]
        return [self.accy, "run", *words, "--device", "cuda", "--kernel", candidate, *files]

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(work, items))


def digest(*texts: str) -> str:
    """What names a file of the cache after all that decides its contents."""
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:24]


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Where to write the file or folder, so that a run that is killed leaves no part of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    fresh = file.with_name(f"{uuid.uuid4().hex}.new")
    try:
        yield fresh
        fresh.replace(file)
    finally:
        shutil.rmtree(fresh) if fresh.is_dir() else fresh.unlink(missing_ok=True)


def remembered(file: Path, compute: Callable[[], object]) -> Any:
    """What `compute` gives, by way of a file of JSON that is written only once."""
    if not file.exists():
        with replacing(file) as fresh:
            fresh.write_text(json.dumps(compute()))
    return json.loads(file.read_text())


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown."""
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)
