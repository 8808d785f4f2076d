"""The `accy` command, which lies in the package beside its library."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / "accy", ["accy", *sys.argv[1:]])


if __name__ == "__main__":
    main()
