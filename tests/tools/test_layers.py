"""The layer check, on small trees with one include planted in each."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "tools" / "dev" / "check_layers.py"
HEADERS = [
    "include/accy/tensor.hpp",
    "support/text.hpp",
    "cache/store.hpp",
    "jit/backend.hpp",
    "runtime/family.hpp",
    "runtime/family/layout.hpp",
    "runtime/plan/planner.hpp",
    "runtime/context.hpp",
    "runtime/tuning/tuner.hpp",
    "families/sort/problem.hpp",
    "families/sort/kernels/cpu/keys.hpp",
    "families/common/fold.hpp",
    "families/common/kernels/element.hpp",
    "tools/cli/npy.hpp",
    "tests/harness/harness.hpp",
    "tests/gpusim/gpusim.hpp",
]
ALLOWED = [
    ("include/accy/op.hpp", "<string_view>"),
    ("include/accy/op.hpp", '"accy/tensor.hpp"'),
    ("support/log.cpp", "<spdlog/logger.h>"),
    ("jit/cpu/backend.cpp", '"cache/store.hpp"'),
    ("families/scan/family.cpp", '"runtime/family.hpp"'),
    ("families/scan/family.cpp", '"accy/tensor.hpp"'),
    ("families/scan/kernels/rows.cu", '"families/common/kernels/element.hpp"'),
    ("tests/gpusim/entry.cpp", '"tests/gpusim/gpusim.hpp"'),
    ("tools/cli/main.cpp", '"runtime/plan/planner.hpp"'),
    ("runtime/tuning/tuner.cpp", '"runtime/plan/planner.hpp"'),
    ("runtime/plan/load.cpp", '"runtime/context.hpp"'),
    ("runtime/family.hpp", '"runtime/family/layout.hpp"'),
    ("families/sort/cpu/radix.cpp", '"families/sort/problem.hpp"'),
    ("families/sort/kernels/cpu/radix.cpp", '"families/sort/kernels/cpu/keys.hpp"'),
]
FORBIDDEN = [
    ("runtime/plan/planner.cpp", '"runtime/tuning/tuner.hpp"'),
    ("runtime/plan/planner.cpp", '"../tuning/tuner.hpp"'),
    ("runtime/context.cpp", '"runtime/plan/planner.hpp"'),
    ("runtime/family/op.cpp", '"runtime/context.hpp"'),
    ("runtime/loose.cpp", '"runtime/family.hpp"'),
    ("families/scan/family.cpp", '"families/sort/problem.hpp"'),
    ("families/common/fold.cpp", '"families/sort/problem.hpp"'),
    ("families/scan/kernels/rows.cpp", '"families/sort/kernels/cpu/keys.hpp"'),
    ("include/accy/op.hpp", "<cuda.h>"),
    ("include/accy/op.hpp", "<fmt/core.h>"),
    ("include/accy/op.hpp", '"support/text.hpp"'),
    ("support/log.cpp", '"cache/store.hpp"'),
    ("cache/entry.cpp", '"jit/backend.hpp"'),
    ("cache/entry.cpp", '"../jit/backend.hpp"'),
    ("jit/cpu/backend.cpp", "<runtime/family.hpp>"),
    ("runtime/plan/planner.cpp", '"families/common/fold.hpp"'),
    ("families/scan/family.cpp", '"runtime/plan/planner.hpp"'),
    ("families/scan/family.cpp", '"runtime/family/layout.hpp"'),
    ("families/scan/family.cpp", '"support/text.hpp"'),
    ("families/scan/family.cpp", '"tools/cli/npy.hpp"'),
    ("families/scan/kernels/rows.cu", "<cstdint>"),
    ("families/scan/kernels/rows.cpp", '"families/common/fold.hpp"'),
    ("tests/gpusim/entry.cpp", '"accy/tensor.hpp"'),
    ("tests/gpusim/entry.cpp", '"tests/harness/harness.hpp"'),
]


def check(root, includes):
    for name, included in [(header, None) for header in HEADERS] + includes:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        with (root / name).open("a") as file:
            file.write(f"#  include {included}\n" if included else "")
    return subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True)


def test_includes_that_keep_to_the_layers_pass(tmp_path):
    assert check(tmp_path, ALLOWED).returncode == 0


@pytest.mark.parametrize(("name", "included"), FORBIDDEN)
def test_a_violation_is_caught(tmp_path, name, included):
    result = check(tmp_path, [(name, included)])
    assert result.returncode == 1
    assert f"{name}:1: includes {included[1:-1]}" in result.stdout
