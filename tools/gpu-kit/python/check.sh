#!/usr/bin/env bash
# check.sh FOLDER: builds accy's package there, and tests it on PyTorch's CUDA tensors.
set -euo pipefail
folder=$1
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

skip() {
  echo "$*"
  exit 77
}

python3 -c 'import numpy, torch; assert torch.cuda.is_available()' 2>/dev/null ||
  skip "python3 has no NumPy, or no PyTorch that can use the GPU"
[[ -d $here/nanobind ]] || skip "the kit was made without nanobind"
"$here/build.sh" "$folder"
PYTHONPATH=$folder${PYTHONPATH:+:$PYTHONPATH} exec python3 -u "$here/check_torch.py"
