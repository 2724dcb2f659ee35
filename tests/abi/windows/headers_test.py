"""The public headers suit MinGW and Microsoft's compiler, and mean the same to both."""

import re

import pytest

from abi.declarations import Declarations
from abi.windows.toolchains import (
    HEADERS,
    INCLUDE,
    MICROSOFT,
    MINGW,
    ROOT,
    declared,
    including,
    run,
)

OURS = including(*HEADERS)
PORTABLE = [header for header in HEADERS if header != "anyverbs/windows.h"]
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wundef", "-pedantic", "-Werror"]

ORDERS = {
    "ours-first": OURS + including("windows.h", "winsock2.h", "ws2tcpip.h"),
    "windows-first": including("windows.h") + OURS,
    "winsock2-first": including("winsock2.h", "windows.h") + OURS,
    "lean-windows-first": "#define WIN32_LEAN_AND_MEAN\n" + including("windows.h") + OURS,
    "winsock-kept-out": "#define _WINSOCKAPI_\n" + including("windows.h") + OURS,
    "windows-between": including("infiniband/verbs.h", "windows.h") + OURS,
}
SAME_ID_AS_ON_LINUX = "typedef char id_size[sizeof(struct rdma_cm_id) == 416 ? 1 : -1];\n"


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("standard", ["c11", "c++11", "c++20"])
@pytest.mark.parametrize("runtime", ["-D_DLL", "-U_DLL"])
def test_microsofts_compiler_in_any_order(order: str, standard: str, runtime: str) -> None:
    options = ["-xc++" if "++" in standard else "-xc", f"-std={standard}", runtime, *STRICT]
    run(MICROSOFT, *options, "-fsyntax-only", source=ORDERS[order] + SAME_ID_AS_ON_LINUX)


# Its <windows.h> takes a second to read.
@pytest.mark.parametrize(
    ("order", "language"),
    [("ours-first", "c++"), ("windows-first", "c"), ("winsock-kept-out", "c")],
)
def test_mingw_in_any_order(order: str, language: str) -> None:
    options = [f"-x{language}", f"-std={language}11", *STRICT, "-fsyntax-only"]
    run(MINGW, *options, source=ORDERS[order] + SAME_ID_AS_ON_LINUX)


def test_the_stand_ins_clash_as_microsofts_headers_do() -> None:
    with pytest.raises(AssertionError, match="redefinition of 'sockaddr'"):
        run(MICROSOFT, "-xc", "-fsyntax-only", source=including("windows.h", "winsock2.h"))


@pytest.mark.parametrize("header", HEADERS)
def test_each_header_stands_alone_and_only_rdmacms_need_windows_h(header: str) -> None:
    needed = run(MICROSOFT, "-xc", "-fsyntax-only", "-MD", "-MF-", source=including(header))
    assert ("microsoft/windows.h" in needed) == header.startswith(("rdma/", "anyverbs/sockets.h"))


def test_nothing_is_gnus_or_winpthreads() -> None:
    """clang takes these without a word, even for Microsoft's target."""
    marks = re.compile(r'^# \d+ "(.*)".*\n', re.MULTILINE)
    _, *pieces = marks.split(run(MICROSOFT, "-xc", "-E", "-dD", source=OURS))
    files = zip(pieces[::2], pieces[1::2], strict=True)
    text = "".join(part for name, part in files if name.startswith(str(INCLUDE)))
    assert "ibv_post_send" in text
    foreign = r"\b(?:__\w+__|__builtin_(?!offsetof)\w+|__asm|(?:__)?typeof|pthread_\w+|ssize_t)\b"
    assert re.findall(foreign, text) == []


def evaluate(compiler: list[str], expressions: list[str]) -> dict[str, int]:
    """Reads the values from assembly, so that nothing has to run."""
    lines = "".join(f"(long long)({expression}),\n" for expression in expressions)
    source = f"{including(*PORTABLE)}const long long values[] = {{\n{lines} 1}};\n"
    assembly = run(compiler, "-xc", "-D_DLL", "-S", "-o-", source=source)
    values = [int(value) for value in re.findall(r"\.quad\s+(-?\d+)", assembly)]
    return dict(zip(expressions, values[:-1], strict=True))


def differences(one: list[str], other: list[str], expressions: list[str]) -> set[str]:
    first, second = evaluate(one, expressions), evaluate(other, expressions)
    return {expression for expression in first if first[expression] != second[expression]}


@pytest.fixture(scope="module")
def api() -> Declarations:
    found = declared(*PORTABLE)
    del found.records["struct _anyverbs_runtime"]
    assert len(found.records) > 120
    assert len(found.constants) > 500
    return found


def size_of_field(record: str, path: str) -> str:
    return f"sizeof((({record}*)0)->{path})"


def test_both_compilers_agree_on_every_layout(api: Declarations) -> None:
    types = [*api.records, *api.enums]
    expressions = [f"{measure}({name})" for name in types for measure in ("sizeof", "_Alignof")]
    for record, fields in api.records.items():
        expressions += [f"offsetof({record}, {path})" for path in fields]
        expressions += [size_of_field(record, path) for path in fields]
    assert differences(MINGW, MICROSOFT, expressions + api.constants) == set()


def test_only_locks_differ_from_linux(api: Declarations) -> None:
    """A `long` would be half as wide, and an enumerator with its top bit set negative."""
    with_lock = {"_ibv_mutex_t", "_ibv_cond_t", "struct ibv_context", "struct ibv_qp"}
    sizes = {
        size_of_field(record, path): kind
        for record, fields in api.records.items()
        for path, kind in fields.items()
    }
    expected = {size for size, kind in sizes.items() if kind in with_lock}
    assert differences(["gcc"], MICROSOFT, [*sizes, *api.constants]) == expected


def test_both_runtimes_agree_on_every_errno_value_that_we_use() -> None:
    macros = run(MINGW, "-xc", "-E", "-dM", source=including("errno.h"))
    sources = [*INCLUDE.glob("infiniband/**/*.h"), *INCLUDE.glob("rdma/**/*.h")]
    for folder in ("devices", "rdmacm", "support", "verbs"):
        sources += [*ROOT.glob(f"src/{folder}/**/*.cpp"), *ROOT.glob(f"src/{folder}/**/*.h")]
    shared = [path for path in sources if not path.stem.endswith(("_linux", "_posix"))]
    words = set(re.findall(r"\w+", "".join(path.read_text() for path in shared)))
    used = words & set(re.findall(r"#define (E[A-Z]+) ", macros))
    assert {"EINVAL", "ENODATA", "ETIMEDOUT"} <= used
    assert differences(MINGW, MICROSOFT, sorted(used)) == set()
