"""The compilers, and what our headers declare for Windows."""

import os
import re
import subprocess
from pathlib import Path

from abi import declarations
from abi.declarations import Declarations

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
INCLUDE = ROOT / "include"
BUILD = Path(os.environ["OUR_BUILD"])

_ALL = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.glob("*/*.h"))
HEADERS = [header for header in _ALL if not header.startswith(("kernel/", "networkdirect/"))]
WINOFED = ["complib", "dat2", "ibal", "winverbs"]  # Their headers have a root of their own.

MINGW = ["x86_64-w64-mingw32-gcc-posix"]
MICROSOFT_TARGET = ["--target=x86_64-pc-windows-msvc", "-ffreestanding", "-nostdlibinc"]
MICROSOFT_TARGET += [f"-isystem{HERE / 'microsoft'}"]
MICROSOFT = ["clang", *MICROSOFT_TARGET]

# The last two are the rsockets calls.
_BEYOND_VERBS = re.compile(
    r"(rdma|RDMA|RAI|_?anyverbs|ANYVERBS)_|ib_addr|sockaddr_ib$|repoll_|r[a-z]+$"
)


def including(*headers: str) -> str:
    return "".join(f"#include <{header}>\n" for header in headers)


def run(compiler: list[str], *options: str, source: str, include: Path = INCLUDE) -> str:
    command = [*compiler, f"-I{include}", *options, "-"]
    done = subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    assert done.returncode == 0, f"{' '.join(command)}\n{source[:2000]}\n{done.stderr}"
    return done.stdout


def is_public(name: str) -> bool:
    is_ours = declarations.is_public(name) or bool(_BEYOND_VERBS.match(name))
    return is_ours and not name.endswith("_H")


def declared(*headers: str) -> Declarations:
    """What verbs.h and `headers` declare."""
    options = [f"--include={header}" for header in headers]
    return Declarations(str(INCLUDE), *MICROSOFT_TARGET, "-D_DLL", *options, public=is_public)
