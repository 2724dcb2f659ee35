"""A disposable copy of this machine, on which packages can really be installed and removed."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from abi.installation import BUILD, ROOT

HOME = "/tmp/a user"
NEEDS_ROOT = "an overlay of / needs root"
NAMESPACES = ["--mount", "--net", "--ipc"]
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]


class Machine:
    """It has only a loopback interface, and neither the checkout nor the build."""

    def __init__(self, holder: int) -> None:
        self._holder = holder
        self.as_root(f"install -d -o nobody '{HOME}'")

    def run(self, script: str) -> str:
        """Runs shell commands as an ordinary user. Each must succeed."""
        return self._run(AS_NOBODY, f'cd "$HOME"\n{script}')

    def as_root(self, script: str) -> str:
        return self._run([], script)

    def put(self, file: Path) -> None:
        """Copies a file or a folder into the user's home."""
        subprocess.run(["cp", "-r", file, f"/proc/{self._holder}/root{HOME}"], check=True)
        self.as_root(f"chown -R nobody '{HOME}'")

    def purge(self, *packages: str) -> None:
        self.as_root(f"dpkg --purge --force-depends {' '.join(packages)}")

    def rdma_core_packages(self) -> list[str]:
        listing = self.run("dpkg-query -Wf '${source:Package} ${binary:Package}\\n'")
        return [line.split()[1] for line in listing.splitlines() if line.startswith("rdma-core ")]

    def remove_rdma_core(self) -> None:
        self.purge(*self.rdma_core_packages())
        assert not self.rdma_core_packages()
        assert not self.rdma_core_as_tools_see_it()

    def rdma_core_as_tools_see_it(self) -> list[str]:
        """What the compiler, the linker, the loader and pkg-config find under its names."""
        return self.run("""
            set +e
            for header in infiniband/verbs.h rdma/rdma_cma.h; do
                echo "#include <$header>" | cc -M -xc - | grep -o "/[^ ]*/$header"
            done
            for name in libibverbs librdmacm; do
                for file in $name.so $name.so.1 $name.a; do cc -print-file-name=$file | grep /; done
                ldconfig -p | grep $name
                pkg-config --variable=pcfiledir $name | grep /
            done
            true""").splitlines()

    def _run(self, user: list[str], script: str) -> str:
        pids = f"--pid=/proc/{self._holder}/ns/pid_for_children"
        enter = ["nsenter", f"--target={self._holder}", *NAMESPACES, pids]
        # These scripts remove packages, so they first make sure of where they are.
        shell = ["bash", "-euo", "pipefail", "-c", f"test -e /run/disposable\n{script}"]
        done = subprocess.run(
            [*enter, *user, *shell],
            env={"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "HOME": HOME},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout


@contextmanager
def disposable_machine(scratch: Path) -> Iterator[Machine]:
    # The root of a user namespace, as scripts/ctest-preset makes, may not cover /.
    if os.geteuid() != 0 or Path("/proc/self/uid_map").read_text().split()[2] == "1":
        if os.environ.get("CI"):
            pytest.fail(NEEDS_ROOT)
        pytest.skip(NEEDS_ROOT)
    unshare = ["unshare", *NAMESPACES, "--pid", "--kill-child"]
    boot: list[str | Path] = [*unshare, Path(__file__).with_name("machine_boot.sh")]
    with subprocess.Popen(
        [*boot, scratch, ROOT, BUILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout is not None
        assert holder.stdout.readline() == b"ready\n"
        machine = Machine(holder.pid)
        machine.as_root(f"test ! -e '{ROOT}/CMakeLists.txt' -a ! -e '{BUILD}/CMakeCache.txt'")
        yield machine
