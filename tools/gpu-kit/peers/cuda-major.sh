#!/usr/bin/env bash
# Prints the major version of the CUDA that nvcc compiles for.
set -euo pipefail
nvcc --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p'
