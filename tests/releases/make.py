"""make.py ACCY GPUSIM: has a release's command write the files that later versions must open.

They go to a folder here that is named by its version. Run it on a quiet x86-64-v3 machine without
AVX-512, so that the CPU's rows name kernels of that architecture. Add the quicker blocks of
code from the release's docs to the folder's `manual`, each on a page of the same path.
"""

import json
import lzma
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Small, and such that one candidate wins clearly.
CALLS = """\
copy f32:96x64@1,96
scan i32:8x700 --combine max --exclusive --identity 0
matmul f32:24x32 f32:32x40@1,32 f32:40 --epilogue 'relu(x + e0)' --alpha 2
syrk f32:40x24 --uplo upper
sort u32:600 i32:600 --descending
argsort f32:4x300
topk f32:2x2000 --k 5
map f32:50x64 f32:64 --expression 'e0 * e1 + 1'
reduce f32:70x90 --axes 0
einsum f64:12x16 f64:16x20 f64:20x8 --equation ij,jk,kl->il
gather f32:100x48 i32:60
segment-sum f32:400x16 i64:9
compact f32:3000 bool:3000
"""


def main(command, gpusim):
    version = subprocess.check_output([command, "--version"], text=True).split()[-1]
    folder = Path(__file__).parent / version
    folder.mkdir()
    scratch = Path(tempfile.mkdtemp())

    def accy(*arguments, **settings):
        settings = {"ACCY_CACHE_DIR": str(scratch), "ACCY_TUNE_BUDGET": "0.02", **settings}
        environment = os.environ | settings | {"LD_LIBRARY_PATH": gpusim}
        return subprocess.check_output([command, *arguments], cwd=folder, env=environment)

    for device in ("cuda", "cpu"):
        for call in CALLS.splitlines():
            accy("bench", *shlex.split(call), "--device", device, ACCY_RECORD="calls.txt")
    accy("tune", "--workload", "calls.txt", "-o", "table.aqt")
    shutil.copytree(scratch / "tuning", folder / "tuning")
    (folder / "table.json").write_bytes(accy("table", "show", "table.aqt", "--json"))

    bundle = scratch / "app.bundle"
    accy("compile", "--workload", "calls.txt", "--bundle", bundle, "--given-sizes")
    (folder / "app.bundle.xz").write_bytes(lzma.compress(bundle.read_bytes()))

    choices = {}
    for line in (folder / "calls.txt").read_text().splitlines():
        if words := shlex.split(line, comments=True):
            report = json.loads(accy("explain", *words, "--json"))
            choices[line] = {name: report[name] for name in ("kernel", "selected_by", "key")}
    (folder / "choices.json").write_text(json.dumps(choices, indent=1) + "\n")
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
