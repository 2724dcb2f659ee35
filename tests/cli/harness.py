"""Runs the built command as a user would, in a scratch folder and a plain environment."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from rig.process import Process, wait_until

Word = str | Path

CLI = Path(os.environ["CLI"])
LIB = CLI.parent.parent / "lib"
INCLUDE = Path(__file__).resolve().parents[2] / "include"
PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
UNSHARE = ["unshare"] if os.geteuid() == 0 else ["unshare", "--map-root-user"]

# How `wine` finds the machine that scripts/wine has started.
_WINE_VARIABLES = ("WINEPREFIX", "WINEDEBUG", "XDG_RUNTIME_DIR", "TMPDIR")


def built(name: str) -> Path:
    """Another program of the same build."""
    return CLI.with_stem(name)


def _with_wine_if_needed(command: tuple[Word, ...]) -> list[str]:
    words = [str(word) for word in command]
    if not words[0].endswith(".exe"):
        return words
    machine = [f"{name}={os.environ[name]}" for name in _WINE_VARIABLES]
    return ["env", "LANG=C.UTF-8", *machine, "wine", *words]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)

    def start(self, *command: Word, **variables: Word) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            _with_wine_if_needed(command),
            env={"PATH": PATH} | {name: str(value) for name, value in variables.items()},
            cwd=self.folder,
            text=True,
            capture_output=True,
            timeout=120,
            check=False,
        )

    def background(self, *command: Word, **variables: Word) -> Process:
        """It runs until the test ends, at the latest."""
        settings = [f"{name}={value}" for name, value in variables.items()]
        env = ["env", f"--chdir={self.folder}"]
        return self.enterContext(Process([*env, *settings, *_with_wine_if_needed(command)]))

    def await_match(self, process: Process, pattern: str) -> str:
        """The pattern's first group, once the process has printed it."""
        wait_until(lambda: re.search(pattern, process.stdout) is not None, 60)
        match = re.search(pattern, process.stdout)
        assert match, str(process)
        return match[1]

    def output(self, *command: Word, **variables: Word) -> str:
        """What a command prints. It must succeed, with nothing on standard error."""
        done = self.start(*command, **variables)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    def assert_fails(self, status: int, message: str, *command: Word, **variables: Word) -> None:
        done = self.start(*command, **variables)
        assert done.returncode == status, done.stderr
        assert message in done.stderr
        assert done.stdout == ""

    def in_namespaces(self, kinds: list[str], script: str) -> list[str]:
        """The command that runs a shell script in new namespaces, where those are allowed."""
        if self.start(*UNSHARE, *kinds, "true").returncode != 0:
            self.skipTest("this user may not create namespaces")
        return [*UNSHARE, *kinds, "sh", "-ec", script]

    def build(self, name: str, source: str, *options: Word) -> Path:
        target = self.folder / name
        target.parent.mkdir(exist_ok=True)
        Path(self.folder, "source.c").write_text(source)
        self.output("gcc", "source.c", "-o", target, *options)
        return target

    def copy_of_anyverbs(self, name: str) -> Path:
        root = self.folder / name
        shutil.copytree(LIB, root / "lib", symlinks=True)
        (root / "bin").mkdir()
        return Path(shutil.copy(CLI, root / "bin"))
