"""Another project builds AnyVerbs by FetchContent, and gets nothing but the libraries."""

import json
import shlex
from pathlib import Path

import pytest

from abi.installation import ROOT, VERIFIED, cmake, output
from abi.machine import disposable_machine

PARENT = Path(__file__).with_name("parent")


@pytest.fixture(scope="module")
def repository(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("fetched") / "anyverbs.git"
    output("git", "init", "--bare", "--initial-branch=main", folder)
    git = ["git", f"--git-dir={folder}", f"--work-tree={ROOT}"]
    output(*git, "add", "--all", ":/")
    author = ["-c", "user.name=AnyVerbs", "-c", "user.email=anyverbs@example.org"]
    output(*git, *author, "commit", "--no-gpg-sign", "--no-verify", "--message=Sources")
    return folder


def flags_of_the_parents_program(repository: Path, build: Path, *options: str) -> list[str]:
    url = f"-DANYVERBS_URL=file://{repository}"
    cmake("-GNinja", "-S", PARENT, "-B", build, url, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *options)
    commands = json.loads((build / "compile_commands.json").read_text())
    (command,) = [entry["command"] for entry in commands if "pingpong" in entry["command"]]
    return [word for word in shlex.split(command) if word.startswith("-")]


def test_nothing_leaks_into_the_parent(repository: Path, tmp_path: Path) -> None:
    flags = flags_of_the_parents_program(repository, tmp_path)
    parents_own = {"-Werror=conversion", "-Wno-conversion", "-std=gnu++20", "-o", "-c"}
    assert set(flags) - parents_own == {"-isystem"}
    assert "Total Tests: 0" in output("ctest", "--test-dir", tmp_path, "-N")
    cmake("--install", tmp_path, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()
    assert not (tmp_path / "CPackConfig.cmake").exists()
    cache = (tmp_path / "CMakeCache.txt").read_text()
    for name in ("CMAKE_PROJECT_VERSION", "CLI11_DIR", "fmt_DIR", "nlohmann_json_DIR"):
        assert name not in cache

    direct = flags_of_the_parents_program(repository, tmp_path, "-DANYVERBS_DIRECT=soft")
    assert set(direct) - set(flags) == {"-DANYVERBS_DIRECT=soft"}


@pytest.mark.full
def test_an_example_builds_and_runs(repository: Path, tmp_path: Path) -> None:
    with disposable_machine(tmp_path) as machine:
        machine.remove_rdma_core()
        machine.purge("libcli11-dev", "libfmt-dev", "nlohmann-json3-dev")
        machine.put(repository)
        machine.put(PARENT)
        report = machine.run("""
            cmake -GNinja -S parent -B build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG= \\
                -DANYVERBS_URL="file://$PWD/anyverbs.git"
            cmake --build build --parallel "$(nproc)"
            bash build/_deps/anyverbs-src/examples/pingpong_test.sh build/pingpong""")
    assert report.count(VERIFIED) == 2
