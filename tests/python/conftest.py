import os
import subprocess
import sys

import pytest


@pytest.fixture
def python(tmp_path):
    """Runs another interpreter with these arguments, and returns what it printed."""

    def run(*arguments, status=0, **environment):
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert status != 0 or not result.stderr
        return result.stdout + result.stderr

    return run
