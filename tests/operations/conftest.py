import os
import subprocess
import sys

import pytest

from tests.project import ROOT


@pytest.fixture
def with_mounts():
    """Runs a command in a mount namespace of its own, after a script has set that up. No other process sees it."""
    if sys.platform != "linux" or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("Needs root, and a mount namespace.")

    def run(script, project, *arguments, env=None, module=("-m", "tests.command"), code=0):
        command = ["unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh", sys.executable, *module]
        env = {name: value for name, value in (os.environ | project.env | (env or {})).items() if value is not None}
        done = subprocess.run([*command, *map(str, arguments)], cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done

    return run
