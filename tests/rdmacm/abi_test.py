"""Our rdma_cm headers and library match rdma-core's: names, layouts, types and symbol versions."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from abi import declarations
from abi.compilers_test import LANGUAGES, STRICT
from abi.declarations import Declarations, clang
from abi.symbols_test import exports, readelf

OURS = os.environ["OUR_INCLUDE"]
THEIRS = os.environ["RDMA_CORE_INCLUDE"]
LIBRARY = os.environ["OUR_LIBRARY"]

HEADERS = [f"rdma/{name}.h" for name in ("rdma_cma", "rdma_verbs", "rsocket")]
HEADERS += ["infiniband/ib.h", "infiniband/sa.h"]
SOURCE = "".join(f"#include <{name}>\n" for name in HEADERS)
THEIR_EXPORTS = exports(os.environ["RDMA_CORE_LIBRARY"])

_PREFIXES = re.compile(
    r"(rdma|RDMA|RAI|ibv_sa|ibv_path|IBV_PATH|repoll)_|ib_addr|sockaddr_ib$|(AF|PF)_IB$|SOL_RDMA"
)
# Include guards, and the kernel's list of drivers, which rdma-core's verbs.h brings along.
_NOT_API = re.compile(r"RDMA_(CMA|VERBS)_H|RDMA_DRIVER_|rdma_driver_id")
_RSOCKET_CALLS = {symbol.split("@")[0] for symbol in THEIR_EXPORTS}


def is_public(name: str) -> bool:
    return name in _RSOCKET_CALLS or (bool(_PREFIXES.match(name)) and not _NOT_API.match(name))


def read(include: str) -> Declarations:
    """The reader for verbs.h, pointed at these headers and their names."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(declarations, "is_public", is_public)
        patch.setattr(declarations, "clang", lambda *rest: clang(*rest, source=SOURCE))
        return Declarations(include)


@pytest.fixture(scope="module")
def reference() -> Declarations:
    return read(THEIRS)


def evaluate(include: str, expressions: list[str]) -> dict[str, int]:
    lines = "".join(f'printf("%lld\\n", (long long)({item}));\n' for item in expressions)
    source = f"{SOURCE}#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        clang(include, "-o", f"{folder}/probe", source=source)
        values = subprocess.check_output(f"{folder}/probe", text=True).split()
    return dict(zip(expressions, map(int, values), strict=True))


def assert_same(expressions: list[str], at_least: int) -> None:
    assert len(expressions) >= at_least, "the reference was not read"
    assert evaluate(OURS, expressions) == evaluate(THEIRS, expressions)


def test_the_headers_are_different_files() -> None:
    ours, theirs = (clang(include, "-M", source=SOURCE) for include in (OURS, THEIRS))
    assert all(f"{OURS}/{name}" in ours for name in HEADERS)
    assert OURS not in theirs


def test_constants(reference: Declarations) -> None:
    assert_same(reference.constants, 60)


def test_sizes_alignments_and_offsets(reference: Declarations) -> None:
    types = [*reference.records, *reference.enums]
    expressions = [f"{measure}({name})" for name in types for measure in ("sizeof", "_Alignof")]
    for record, fields in reference.records.items():
        expressions += [f"offsetof({record}, {path})" for path in fields]
    assert_same(expressions, 180)


def test_types_of_fields_and_functions(reference: Declarations) -> None:
    types = dict(reference.functions)
    for record, fields in reference.records.items():
        types |= {f"(({record}*)0)->{path}": kind for path, kind in fields.items()}
    same = "__builtin_types_compatible_p(__typeof__({}), {})"
    results = evaluate(OURS, [same.format(*item) for item in types.items()])
    assert len(results) > 220
    assert [expression for expression in results if not results[expression]] == []


def test_infiniband_address_helpers() -> None:
    def address(first: int, last: int) -> str:
        return f"(&(struct ib_addr){{.sib_raw = {{[0] = {first}, [15] = {last}}}}})"

    samples = [address(first, last) for first in (0, 200) for last in (0, 1, 2)]
    calls = [
        f"{test}{sample}" for test in ("ib_addr_any", "ib_addr_loopback") for sample in samples
    ]
    calls += [f"ib_addr_cmp({a}, {b}) {sign} 0" for a in samples for b in samples for sign in "<>"]
    parts = ("addr8[1]", "addr16[1]", "addr32[1]", "addr64[1]", "subnet_prefix", "interface_id")
    assert_same(calls + [f"offsetof(struct ib_addr, sib_{part})" for part in parts], 1)


def test_every_symbol_has_its_version() -> None:
    assert len(THEIR_EXPORTS) >= 68
    assert THEIR_EXPORTS - exports(LIBRARY) == set()
    nodes = set(re.findall(r"Name: (RDMACM_\S+)", readelf("--version-info", LIBRARY)))
    assert nodes == {f"RDMACM_1.{minor}" for minor in range(6)}


def test_exports_are_what_the_headers_declare() -> None:
    ours = {symbol for symbol in exports(LIBRARY) if symbol.endswith("@@ANYVERBS_1.0")}
    extensions = re.findall(r"(\w+)\(\w", Path(OURS, "anyverbs/sockets.h").read_text())
    extensions += re.findall(r"(anyverbs_cm_\w+)\(", Path(OURS, "anyverbs/soft.h").read_text())
    assert {name.split("@@")[0] for name in ours} == set(extensions)
    assert {name.split("@@")[0] for name in exports(LIBRARY) - ours} == set(read(OURS).exported)


def test_needs_only_the_runtimes_and_verbs_and_is_never_unloaded() -> None:
    dynamic = readelf("--dynamic", LIBRARY)
    needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", dynamic))
    runtime = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|gcc_s|stdc\+\+|(a|ub|t)san)")
    assert {name for name in needed if not runtime.fullmatch(name)} == {"libibverbs"}
    assert "soname: [librdmacm.so.1]" in dynamic
    assert "NODELETE" in dynamic
    assert Path(LIBRARY).with_name("librdmacm.so").samefile(LIBRARY)


@pytest.mark.parametrize("compiler", ["gcc", "clang", "x86_64-w64-mingw32-gcc"])
def test_headers_compile_without_a_warning(compiler: str) -> None:
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    for language, standard in LANGUAGES:
        options = [f"-x{language}", f"-std={standard}", f"-I{OURS}", *STRICT, "-fsyntax-only"]
        subprocess.run([compiler, *options, "-"], input=SOURCE, text=True, check=True)
