"""find_package(AnyVerbs) works, and installing hides nothing of the system's rdma-core."""

import re
import subprocess
from pathlib import Path

import pytest

from abi.installation import (
    BUILD,
    build_consumer,
    cmake,
    documented,
    install_and_move,
    output,
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install_and_move(tmp_path_factory.mktemp("installed"))


def test_a_consumer_builds_and_runs(prefix: Path, tmp_path: Path) -> None:
    build_consumer(prefix, tmp_path)
    subprocess.run([tmp_path / "consumer"], check=True)
    assert "av_lo" in output("cmake", "--build", tmp_path, "--target", "devices")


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
    def names(folder: str) -> set[str]:
        return {path.name for path in (prefix / folder).iterdir()}

    assert names(".") == {"bin", "lib", "share"}
    assert names("bin") == {"anyverbs"}
    assert names("lib") == {"anyverbs", "cmake", "pkgconfig"}
    assert names("lib/pkgconfig") == {"anyverbs-verbs.pc", "anyverbs-rdmacm.pc"}


def test_the_headers_for_winofed_are_left_out(prefix: Path) -> None:
    assert list(prefix.rglob("winofed")) == []


def test_no_run_path_leads_out_of_the_installation(prefix: Path) -> None:
    files = [file for file in prefix.glob("lib/anyverbs/[bl]i[nb]/*") if file.is_file()]
    paths = re.findall(r"Library r(?:un)?path: \[(.*)\]", output("readelf", "-d", *files))
    assert "$ORIGIN/../lib" in paths
    assert all(folder.startswith("$ORIGIN") for path in paths for folder in path.split(":"))


def test_the_command_finds_its_libraries_through_a_link(prefix: Path, tmp_path: Path) -> None:
    link = tmp_path / "rdma"
    link.symlink_to(prefix / "bin/anyverbs")
    loaded = output(link, "run", "cat", "/proc/self/maps", "/sys/class/infiniband/av_lo/node_type")
    for library in ("libibverbs.so.1", "librdmacm.so.1", "libanyverbs-sysfs.so"):
        assert f"{prefix}/lib/anyverbs/lib/{library}" in loaded
    assert loaded.endswith("1: CA\n")


def test_the_package_is_found_through_a_link_to_lib(prefix: Path, tmp_path: Path) -> None:
    (tmp_path / "lib").symlink_to(prefix / "lib")  # As Debian's /lib is.
    build_consumer(tmp_path, tmp_path / "build")


def test_the_manual_is_whole(prefix: Path) -> None:
    manual = prefix / "share/doc/anyverbs"
    for page in [manual / "README.md", manual / "docs/install.md"]:
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"
    notices = {path.stem: path.read_text() for path in (manual / "third-party").iterdir()}
    assert notices.keys() == {"CLI11", "fmt", "nlohmann-json", "GoogleTest"}
    assert all("Copyright" in text for text in notices.values())
    assert ".TH" in (prefix / "share/man/man1/anyverbs.1").read_text()


def test_the_documented_removal_leaves_no_file(tmp_path: Path) -> None:
    cmake("--install", BUILD, "--prefix", tmp_path)
    output("env", f"prefix={tmp_path}", "bash", "-euc", documented("Removing"))
    assert [path for path in tmp_path.rglob("*") if path.is_symlink() or path.is_file()] == []


def test_no_package_is_made_without_the_notices(tmp_path: Path) -> None:
    config = tmp_path / "config.cmake"
    lacking = "set(CPACK_ANYVERBS_MISSING_NOTICES ANYVERBS_NOTICE_fmt)"
    config.write_text(f"{(BUILD / 'CPackConfig.cmake').read_text()}\n{lacking}\n")
    with pytest.raises(AssertionError, match="must carry the licences"):
        output("cpack", "--config", config, "-G", "TGZ", "-B", tmp_path)


def test_it_is_refused_for_another_system(prefix: Path, tmp_path: Path) -> None:
    with pytest.raises(AssertionError, match="built for Linux, not FreeBSD"):
        build_consumer(prefix, tmp_path, "-DCMAKE_SYSTEM_NAME=FreeBSD")
