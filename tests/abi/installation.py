"""Installs or packs the build, and builds the project in consumer/ against it."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["OUR_BUILD"])
CONSUMER = Path(__file__).with_name("consumer")
# What examples/pingpong_test.sh makes both ends print.
VERIFIED = "200 rounds of 4096 bytes verified"
# A GoogleTest filter that leaves a little of each suite of `anyverbs check`.
FEW_CHECKS = "Ordering.*:Connection.RequestBringsANewIdThatKnowsBothEnds"


def output(*command: str | Path) -> str:
    done = subprocess.run(command, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def cmake(*arguments: str | Path) -> None:
    output("cmake", *arguments)


def pack(generator: str, folder: Path) -> Path:
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (package,) = folder.glob("anyverbs*")
    return package


def documented(heading: str) -> str:
    """The first shell commands under a heading of docs/install.md."""
    page = (ROOT / "docs/install.md").read_text()
    found = re.search(rf"^#+ {heading}\n.*?^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert found, heading
    return found[1]


def install_and_move(folder: Path) -> Path:
    cmake("--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "Program Files")


def build_consumer(prefix: Path, folder: Path, *options: str, target: str = "consumer") -> None:
    cmake("-GNinja", "-S", CONSUMER, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    cmake("--build", folder, "--target", target)
