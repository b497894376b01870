"""The package as a user gets it."""

import json
import os
import re
import shlex
import site
import subprocess
import sys

import archiver
from tests.project import ROOT, run_cli


def test_the_demo_works_from_a_wheel_outside_the_checkout_and_so_do_its_suggestions(tmp_path):
    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/archiver"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"))
    # Borrows the dependencies. A .pth file's folders are not searched for more of them, so the checkout stays out.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    assert run(python, "-c", "import archiver; print(archiver.__file__)").startswith(str(tmp_path))

    for _ in range(2):
        shown = run(command, "demo")
    suggestions = [shlex.split(line)[1:] for line in shown.splitlines() if line.startswith("  archiver ")]
    assert len(suggestions) >= 3
    for arguments in suggestions:
        assert run(command, *arguments, cwd=tmp_path / "archiver-demo")


def test_the_demo_leaves_a_folder_that_is_not_its_own_alone(project):
    before = sorted(project.directory.rglob("*"))
    assert "did not make" in run_cli("demo", project.directory, code=2).stderr
    assert sorted(project.directory.rglob("*")) == before


def test_the_public_names_are_those_that_the_docs_show():
    shown = {name for page in ROOT.glob("docs/**/*.md") for name in re.findall(r"`archiver\.(\w+)", page.read_text())}
    assert shown == set(archiver.__all__)
    assert all(getattr(archiver, name) for name in shown)
    assert not hasattr(archiver, "Log")


def test_help_loads_no_heavy_library():
    program = "import sys; from archiver.cli.main import main; main(['--help'], standalone_mode=False)\n"
    program += "print(*{'duckdb', 'pyarrow', 'httpx', 'rich', 'msgspec', 'pluggy'} & set(sys.modules), file=sys.stderr)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == "\n"


def _listed_commands():
    listing = run_cli("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return dict(line.split(maxsplit=1) for line in listing.splitlines())


def test_each_command_is_listed_by_the_first_line_of_its_own_help():
    for name, summary in _listed_commands().items():
        assert run_cli(name, "--help").stdout.split("\n\n")[1].strip() == summary


def _help_pages():
    commands = list(_listed_commands())
    commands += [plugin["name"] for plugin in _plugins() if plugin["kind"] == "command"]
    exporters = [f"export {plugin['name']}" for plugin in _plugins() if plugin["kind"] == "exporter"]
    holds = [f"hold {name}" for name in ("add", "release", "list")]
    for name in ["", *commands, *holds, *exporters]:
        yield f"## archiver {name}".rstrip() + f"\n\n```\n{run_cli(*name.split(), '--help').stdout}```\n"


def _plugins():
    return json.loads(run_cli("plugins", "--json").stdout)["plugins"]


def test_the_page_of_commands_is_what_help_prints():
    page = ROOT / "docs/commands.md"
    expected = "\n".join(["# Commands\n\nWhat `--help` prints. `make docs` writes this page.\n", *_help_pages()])
    if os.environ.get("WRITE_DOCS"):
        page.write_text(expected)
    assert page.read_text() == expected
