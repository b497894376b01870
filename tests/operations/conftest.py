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

    def run(script, project, *arguments, env=None, user=None, code=0):
        """`user` is a uid, and the one group that it is in besides its own."""
        become = ["setpriv", f"--reuid={user[0]}", f"--regid={user[0]}", f"--groups={user[1]}"] if user else []
        if user and subprocess.run([*become, sys.executable, "-c", "import archiver"], capture_output=True).returncode:
            pytest.skip("Needs a Python and a checkout that other users may read.")
        command = ["unshare", "--mount", "--propagation=private", "sh", "-ec", f'{script}\nexec "$@"', "sh"]
        command += [*become, sys.executable, "-m", "tests.command"]
        env = {name: value for name, value in (os.environ | project.env | (env or {})).items() if value is not None}
        done = subprocess.run([*command, *map(str, arguments)], cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done

    return run
