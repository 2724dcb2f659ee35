"""The zip, unpacked anywhere, serves both kinds of compiler, and its programs run."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from abi.installation import CONSUMER, FEW_CHECKS, VERIFIED, build_consumer, cmake, output, pack
from abi.windows.toolchains import BUILD, HERE, MINGW, ROOT, WINOFED

MICROSOFT = [f"--toolchain={HERE / 'microsoft/toolchain.cmake'}"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("unpacked")
    shutil.unpack_archive(pack("ZIP", tmp_path_factory.mktemp("packed")), folder)
    (sdk,) = folder.iterdir()
    return sdk.rename(folder / "Program Files")


def run(program: Path, *arguments: str) -> None:
    subprocess.run([ROOT / "scripts/wine", program, *arguments], check=True)


def test_mingw(prefix: Path, tmp_path: Path) -> None:
    build_consumer(prefix, tmp_path, f"--toolchain={ROOT / 'cmake/mingw.cmake'}")
    assert "libibverbs.dll.a" in (tmp_path / "build.ninja").read_text()
    run(tmp_path / "consumer.exe")


def test_a_program_for_winofed(prefix: Path, tmp_path: Path) -> None:
    build_consumer(prefix, tmp_path, f"--toolchain={ROOT / 'cmake/mingw.cmake'}", target="winofed")
    run(tmp_path / "winofed.exe")
    assert all((prefix / f"lib/{library}.lib").is_file() for library in WINOFED)


def test_microsofts_abi(prefix: Path, tmp_path: Path) -> None:
    build_consumer(prefix, tmp_path, *MICROSOFT, f"-DCMAKE_EXE_LINKER_FLAGS=-L{BUILD}/microsoft")
    assert ".dll.a" not in (tmp_path / "build.ninja").read_text()
    run(tmp_path / "consumer.exe")


def test_an_example_builds_and_runs(prefix: Path, tmp_path: Path) -> None:
    examples = prefix / "share/doc/anyverbs/examples"
    options = [f"--toolchain={ROOT / 'cmake/mingw.cmake'}", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
    cmake("-GNinja", "-S", examples, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    cmake("--build", tmp_path, "--target", "pingpong")
    program: list[str | Path] = [
        "wine",
        prefix / "bin/anyverbs.exe",
        "run",
        tmp_path / "pingpong.exe",
    ]
    report = output(ROOT / "scripts/wine", "bash", examples / "pingpong_test.sh", *program)
    assert report.count(VERIFIED) == 2


def test_a_driver_builds_as_the_manual_says(prefix: Path) -> None:
    assert (prefix / "bin/anyverbs.sys").is_file()
    manual = (prefix / "share/doc/anyverbs/docs/kernel.md").read_text()
    command = manual[manual.index(MINGW[0]) :].split("```")[0]
    subprocess.run(["sh", "-ec", command], cwd=prefix, check=True)
    assert (prefix / "block_server.sys").is_file()


def test_pkg_config(prefix: Path, tmp_path: Path) -> None:
    search = f"PKG_CONFIG_LIBDIR={prefix}/lib/pkgconfig"
    flags = output("env", search, "pkg-config", "--cflags", "--libs", "anyverbs-rdmacm")
    output(*MINGW, CONSUMER / "main.c", "-o", tmp_path / "consumer.exe", *shlex.split(flags))
    run(prefix / "bin/anyverbs.exe", "run", str(tmp_path / "consumer.exe"))


def test_the_command_line_is_installed_with_all_that_it_needs(prefix: Path) -> None:
    libraries = {path.stem for path in prefix.glob("bin/*.dll")}
    assert libraries == {"libibverbs", "librdmacm", "anyverbs-nd", "anyverbs-run", *WINOFED}
    assert (prefix / "share/doc/anyverbs/third-party/MinGW-w64.txt").is_file()
    check: list[str | Path] = [
        prefix / "bin/anyverbs.exe",
        "check",
        "--provider",
        prefix / "bin/anyverbs-nd.dll",
    ]
    report = output("env", f"GTEST_FILTER={FEW_CHECKS}", ROOT / "scripts/wine", *check)
    assert "verbs passed, rdmacm passed" in report


@pytest.mark.parametrize("taken", ["/usr/local", "/opt/rdma-core"])
def test_it_is_not_installed_over_rdma_core(tmp_path: Path, taken: str) -> None:
    (tmp_path / "opt/rdma-core/include/infiniband").mkdir(parents=True)
    with pytest.raises(AssertionError, match="rdma-core's"):
        output("env", f"DESTDIR={tmp_path}", "cmake", "--install", BUILD, "--prefix", taken)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
