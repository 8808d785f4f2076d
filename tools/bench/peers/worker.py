"""Python's side of python.cpp. Usage: worker.py MODULES FOLDER_OF_ACCY, with a socket as its input.

It first answers with a line that holds the first module's version, or with none if one is missing.
A request is a line of sizes and then that many bytes for each: a scope's name, a method of Scope,
and its arguments. Each but `close` is answered by a line: "= NUMBER", or an error.
"""

import importlib
import json
import os
import socket
import sys
import timeit
import traceback
from collections import defaultdict
from pathlib import Path
from typing import Any

try:
    sys.path.append(sys.argv[2])
    MODULES = {name: importlib.import_module(name) for name in sys.argv[1].replace(",", "").split()}
    import numpy as np
except ImportError:
    sys.exit()


class Scope:
    def __init__(self) -> None:
        threads, root = int(os.environ["ACCY_THREADS"]), Path(__file__).resolve().parents[3]
        self.names: dict[str, Any] = MODULES | {"np": np, "threads": threads, "root": root}

    def bind(self, name: str, code: str, shape: str, strides: str, data: Any) -> None:
        steps = [stride * np.dtype(code).itemsize for stride in json.loads(strides)]
        self.names[name] = np.ndarray(json.loads(shape), code, data, strides=steps)

    def execute(self, statements: str) -> None:
        exec(statements, self.names)

    def time(self, run: str, reset: str, runs: str) -> float:
        timer = timeit.Timer(run, reset or "pass", globals=self.names)
        batches = [1] * int(runs) if reset else [int(runs)]
        return 1e9 * sum(map(timer.timeit, batches))

    def total(self, run: str, reset: str, runs: str) -> float:
        total = 0.0
        for _ in range(int(runs)):
            self.execute(reset)
            total += eval(run, self.names)
        return total

    def error(self, result: str) -> float:
        """How far `ours` is from the result, as a fraction of its largest element."""
        ours, theirs = self.names["ours"], np.asarray(eval(result, self.names))
        theirs = theirs.reshape(ours.shape)
        if np.array_equal(ours, theirs):
            return 0
        if theirs.dtype.kind not in "fc":
            return np.inf
        return float(np.abs(ours - theirs).max() / np.abs(theirs).max())


def serve() -> None:
    channel = socket.socket(fileno=0).makefile("rwb")
    scopes: defaultdict[str, Scope] = defaultdict(Scope)

    def answer(line: str) -> None:
        channel.write(line.replace("\n", " ").encode() + b"\n")
        channel.flush()

    def receive(size: bytes) -> Any:
        """Into NumPy's own memory, so that an array lies as it would in any program."""
        data = np.empty(int(size), np.uint8)
        channel.readinto(data.data)
        return data

    answer(getattr(next(iter(MODULES.values())), "__version__", "unknown"))
    for sizes in channel:
        parts = [receive(size) for size in sizes.split()]
        data = [parts.pop()] if bytes(parts[1]) == b"bind" else []
        name, method, *texts = (bytes(part).decode() for part in parts)
        if method == "close":
            scopes.pop(name, None)
            continue
        try:
            answer(f"= {getattr(scopes[name], method)(*texts, *data) or 0}")
        except Exception as error:
            traceback.print_exc()
            answer(repr(error))


if __name__ == "__main__":
    serve()
