"""The tarball serves an ordinary user on a machine without rdma-core, as docs/install.md says."""

from collections.abc import Iterator

import pytest

from abi.installation import CONSUMER, VERIFIED, documented, pack
from abi.machine import HOME, Machine, disposable_machine


@pytest.fixture(scope="module")
def machine(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Machine]:
    with disposable_machine(tmp_path_factory.mktemp("machine")) as machine:
        machine.remove_rdma_core()
        machine.put(pack("TGZ", tmp_path_factory.mktemp("packed")))
        machine.run("mkdir moved; tar -xf *.tar.gz -C moved --strip-components=1")
        yield machine


def test_the_recipe_for_ci(machine: Machine) -> None:
    report = machine.run(f"""
        cp -r moved/share/doc/anyverbs/examples project
        cp *.tar.gz project
        cd project
        export CMAKE_GENERATOR=Ninja
        {documented("In your CI")}
        cat build/Testing/Temporary/LastTest.log""")
    assert report.count("100% tests passed") == 2
    assert report.count(VERIFIED) == 2
    # More than the bytes of one direction, so the faulty run really used the wire.
    assert int(machine.run("cat project/*.pcap* | wc -c")) > 200 * 4096


def test_an_example_builds_by_pkg_config_and_runs(machine: Machine) -> None:
    report = machine.run("""
        cp -r moved/share/doc/anyverbs/examples/* .
        export PKG_CONFIG_PATH="$PWD/moved/lib/pkgconfig"
        eval "c++ -std=c++20 pingpong.cpp -o pingpong $(pkg-config --cflags --libs anyverbs-rdmacm)"
        bash pingpong_test.sh ./pingpong""")
    assert report.count(VERIFIED) == 2


def test_a_project_that_asks_for_rdma_core_can_have_us(machine: Machine) -> None:
    machine.put(CONSUMER / "main.c")
    loaded = machine.run("""
        export PKG_CONFIG_PATH="$PWD/moved/lib/anyverbs/lib/pkgconfig"
        eval "cc main.c $(pkg-config --cflags --libs 'libibverbs >= 1.14' 'librdmacm >= 1.3')"
        ./a.out
        ldd a.out""")
    assert f"libibverbs.so.1 => {HOME}/moved/" in loaded
