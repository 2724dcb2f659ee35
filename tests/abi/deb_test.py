"""dpkg installs and removes the .deb, on machines with and without rdma-core."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from abi.installation import FEW_CHECKS, VERIFIED, documented, output, pack
from abi.machine import HOME, Machine, disposable_machine

INSTALL = f"dpkg --install '{HOME}'/*.deb && ldconfig"
EXAMPLES = "/usr/share/doc/anyverbs/examples"


@pytest.fixture(scope="module")
def deb(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return pack("DEB", tmp_path_factory.mktemp("packed"))


@pytest.fixture(scope="module")
def machine(deb: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    with disposable_machine(tmp_path_factory.mktemp("machine")) as machine:
        machine.remove_rdma_core()
        machine.put(deb)
        machine.as_root(INSTALL)
        yield machine


def test_it_depends_on_the_runtimes_alone(deb: Path) -> None:
    depends = output("dpkg-deb", "--field", deb, "Depends").split(", ")
    assert {entry.split()[0] for entry in depends} == {"libc6", "libgcc-s1", "libstdc++6"}


def test_all_of_it_lies_under_usr(deb: Path) -> None:
    paths = [row.split()[5] for row in output("dpkg-deb", "--contents", deb).splitlines()]
    assert [path for path in paths if not path.startswith("./usr/")] == []


def test_nothing_passes_for_rdma_core(machine: Machine) -> None:
    assert machine.rdma_core_as_tools_see_it() == []


def test_an_example_builds_by_cmake_and_runs(machine: Machine) -> None:
    report = machine.run(f"""
        cmake -GNinja -S {EXAMPLES} -B build
        cmake --build build --target pingpong
        bash {EXAMPLES}/pingpong_test.sh build/pingpong""")
    assert report.count(VERIFIED) == 2


def test_an_example_builds_by_pkg_config_and_runs(machine: Machine) -> None:
    report = machine.run(f"""
        cp -r {EXAMPLES}/* .
        {documented("pkg-config")}
        bash pingpong_test.sh ./pingpong""")
    assert report.count(VERIFIED) == 2


def test_the_device_can_be_checked(machine: Machine) -> None:
    report = machine.run(f"GTEST_FILTER='{FEW_CHECKS}' anyverbs check --device av_lo")
    assert "verbs passed, rdmacm passed" in report


def test_it_lives_beside_rdma_core_and_leaves_nothing(deb: Path, tmp_path: Path) -> None:
    with disposable_machine(tmp_path) as machine:
        rdma_core = machine.rdma_core_as_tools_see_it()
        assert "/usr/include/infiniband/verbs.h" in rdma_core
        machine.put(deb)
        paths = machine.run("dpkg-deb --fsys-tarfile *.deb | tar -t").splitlines()
        existing = f"cd /; ls -d {' '.join(paths)} || true"
        before = machine.run(existing)

        machine.as_root(INSTALL)
        assert machine.rdma_core_as_tools_see_it() == rdma_core
        assert "av_lo" not in machine.run("ibv_devices || true")
        # perftest needs the vendor libraries, and they need rdma-core behind us.
        assert "av_lo" in machine.run("anyverbs run ibv_devices")
        assert "Version" in machine.run("anyverbs run ib_write_bw --version || true")

        machine.as_root("dpkg --remove anyverbs")
        assert machine.run(existing) == before
        assert machine.rdma_core_as_tools_see_it() == rdma_core


@pytest.mark.full
def test_lintian_has_no_complaint(deb: Path) -> None:
    output("lintian", "--fail-on=error,warning", deb)
