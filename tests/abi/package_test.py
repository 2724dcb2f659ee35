"""find_package(AnyVerbs) works, and installing hides nothing of the system's rdma-core."""

import re
import subprocess
from pathlib import Path

import pytest

from abi.installation import build_consumer, install_and_move


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install_and_move(tmp_path_factory.mktemp("installed"))


def test_a_consumer_builds_and_runs(prefix: Path, tmp_path: Path) -> None:
    build_consumer(prefix, tmp_path)
    subprocess.run([tmp_path / "consumer"], check=True)


def test_a_consumer_can_be_a_direct_build(prefix: Path, tmp_path: Path) -> None:
    build_consumer(prefix, tmp_path, "-DANYVERBS_DIRECT= Soft")
    assert b"anyverbs_private_direct" in (tmp_path / "consumer").read_bytes()
    subprocess.run([tmp_path / "consumer"], check=True)


def test_a_direct_build_from_other_headers_is_refused(prefix: Path, tmp_path: Path) -> None:
    # Included first, this stands in for the installed header.
    (start,) = prefix.rglob("direct/start.h")
    other = tmp_path / "start.h"
    other.write_text(re.sub(r"(_DIRECT_LAYOUT) \d+", r"\1 0", start.read_text()))
    build_consumer(prefix, tmp_path, "-DANYVERBS_DIRECT=soft", f"-DCMAKE_C_FLAGS=-include {other}")
    done = subprocess.run([tmp_path / "consumer"], capture_output=True, text=True, check=False)
    assert done.returncode == 127
    assert "for another release of AnyVerbs" in done.stderr


def test_a_direct_build_needs_a_device_of_this_system(prefix: Path, tmp_path: Path) -> None:
    with pytest.raises(AssertionError, match="only Windows has"):
        build_consumer(prefix, tmp_path, "-DANYVERBS_DIRECT=netdirect")


def test_nothing_is_where_compilers_and_the_loader_look(prefix: Path) -> None:
    assert {path.name for path in prefix.iterdir()} == {"lib", "share"}
    assert {path.name for path in (prefix / "lib").iterdir()} == {"anyverbs", "cmake"}


def test_it_is_refused_for_another_system(prefix: Path, tmp_path: Path) -> None:
    with pytest.raises(AssertionError, match="built for Linux, not FreeBSD"):
        build_consumer(prefix, tmp_path, "-DCMAKE_SYSTEM_NAME=FreeBSD")
