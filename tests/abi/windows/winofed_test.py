"""WinOFED's DLLs export what their headers declare, and each of those headers stands alone."""

import re
from pathlib import Path

import pytest

from abi.windows.dlls_test import names
from abi.windows.toolchains import INCLUDE, MINGW, including, run

ROOT = INCLUDE / "winofed"
# Each DLL's folder of headers, and the macro that is defined while it is built.
DLLS = {
    "dat2": ("dat2", "EXPORT_DAT_SYMBOLS"),
    "winverbs": ("rdma", "EXPORT_WV_SYMBOLS"),
    "ibal": ("iba", "EXPORT_AL_SYMBOLS"),
    "complib": ("complib", "EXPORT_CL_SYMBOLS"),
}
HEADERS = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("*/*.h"))
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Werror"]


def compile_alone(source: str, *options: str) -> None:
    """With no header of verbs in reach."""
    run(MINGW, *options, "-fsyntax-only", source=source, include=ROOT)


def declared(dll: str, scratch: Path) -> set[str]:
    folder, macro = DLLS[dll]
    source = including(*(header for header in HEADERS if header.startswith(f"{folder}/")))
    compile_alone(source, "-xc", f"-D{macro}", "-aux-info", str(scratch))
    prototype = rf"^/\* {re.escape(str(ROOT / folder))}/\S+ \*/ extern [^(]*?(\w+) \("
    functions = re.findall(prototype, scratch.read_text(), re.MULTILINE)
    text = "".join(header.read_text() for header in (ROOT / folder).rglob("*.h"))
    return {*functions, *re.findall(r"\bextern [\w *]+ (\w+)\[", text)}


@pytest.mark.parametrize("dll", DLLS)
def test_exports_are_what_the_headers_declare(dll: str, tmp_path: Path) -> None:
    exported = names(dll, "--coff-exports") - {"DllCanUnloadNow"}  # Windows declares that.
    assert exported
    assert exported == declared(dll, tmp_path / "prototypes")


@pytest.mark.parametrize("language", ["c", "c++"])
def test_the_headers_go_together(language: str) -> None:
    compile_alone(including(*HEADERS), f"-x{language}", f"-std={language}11", *STRICT)


# MinGW's <windows.h> takes a second to read.
@pytest.mark.full
@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("header", HEADERS)
def test_each_header_stands_alone(header: str, language: str) -> None:
    compile_alone(including(header), f"-x{language}", f"-std={language}11", *STRICT)
