"""Options, and the machines that the tests run on."""

import contextlib
import os
import platform
import shutil
import tempfile
from pathlib import Path

import pytest

from ends import AnyVerbs, AnyVerbsOnWindows, Rxe
from examples import EXAMPLES, Examples
from needs import need, need_tools
from rig.guest import Guest
from rig.network import Host, Network
from rig.windows import Windows


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every matrix")
    parser.addoption("--build", default="build/test", help="the build folder to test")
    parser.addoption("--windows-build", default="build/windows-test", help="the same for Windows")
    parser.addoption("--soak-minutes", type=float, default=1, help="how long the soak lasts")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        left_out = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session", autouse=True)
def _namespaces():
    need(os.geteuid() == 0, "making namespaces and changing user need root")
    need_tools("ip", "nsenter", "setpriv", "sysctl", "unshare")


@pytest.fixture(scope="session")
def build(pytestconfig):
    return pytestconfig.rootpath / pytestconfig.getoption("build")


@contextlib.contextmanager
def _public_folder():
    """Any user can reach it, even with a /tmp of their own."""
    with tempfile.TemporaryDirectory(prefix="anyverbs-", dir="/var/tmp") as folder:
        yield Path(folder)


def _open_to_all(folder):
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755)


@pytest.fixture(scope="session")
def launcher(build):
    """`anyverbs` in a copy of the product that any user can run."""
    assert (build / "bin/anyverbs").exists(), f"{build} is not built"
    with _public_folder() as copy:
        (copy / "bin").mkdir()
        shutil.copy(build / "bin/anyverbs", copy / "bin")
        shutil.copytree(build / "lib", copy / "lib", symlinks=True)
        _open_to_all(copy)
        yield copy / "bin/anyverbs"


@pytest.fixture(scope="session")
def windows_programs(pytestconfig):
    """A copy of the DLLs and programs for Windows that any user can run."""
    need(platform.machine() == "x86_64", "the Windows programs are for x86-64")
    need_tools("nft", "wine", "wineserver")
    built = pytestconfig.rootpath / pytestconfig.getoption("windows_build") / "bin"
    need((built / "libibverbs.dll").exists(), f"{built} is not built; scripts/test builds it")
    with _public_folder() as copy:
        shutil.copytree(built, copy, dirs_exist_ok=True)
        _open_to_all(copy)
        yield copy


@pytest.fixture(scope="session")
def examples(build):
    with _public_folder() as folder:
        for example in (*EXAMPLES, "block_client", "rsockets_echo"):
            shutil.copy(build / "bin" / example, folder)
        _open_to_all(folder)
        yield Examples(folder)


@pytest.fixture
def network():
    with Network() as network:
        yield network


@pytest.fixture
def here(launcher, network):
    return AnyVerbs(launcher, Host(network))


@pytest.fixture
def there(launcher, network):
    return AnyVerbs(launcher, Host(network))


@pytest.fixture
def windows(windows_programs, network):
    return AnyVerbsOnWindows(windows_programs, Windows(network))


@pytest.fixture
def other_windows(windows_programs, network):
    return AnyVerbsOnWindows(windows_programs, Windows(network))


@pytest.fixture(scope="session")
def rxe():
    """One guest for the whole run, because booting takes longer than most tests."""
    need(platform.machine() == "x86_64", "the guest runs the host's programs, as x86-64")
    need(Path("/dev/net/tun").exists(), "the guest's network needs /dev/net/tun")
    need_tools("apt-get", "busybox", "cpio", "depmod", "qemu-system-x86_64", "rdma")
    with Network() as network:
        yield Rxe(Guest(network))


@pytest.fixture(scope="session")
def beside_rxe(launcher, rxe):
    return AnyVerbs(launcher, Host(rxe.machine.network, offload=False))


@pytest.fixture(scope="session")
def windows_beside_rxe(windows_programs, rxe):
    """An administrator's, since real Windows needs a raw socket to reach rxe over IPv4."""
    return AnyVerbsOnWindows(windows_programs, Windows(rxe.machine.network, administrator=True))
