"""The library exports what rdma-core's does, under the same versions, and little else."""

import os
import re
import subprocess
import unittest

from abi.compilers_test import HEADERS
from abi.declarations import Declarations

INCLUDE = os.environ["OUR_INCLUDE"]
LIBRARY = os.environ["OUR_LIBRARY"]


def readelf(option: str, library: str) -> str:
    return subprocess.check_output(["readelf", "--wide", option, library], text=True)


def exports(library: str) -> set[str]:
    """As "name@@NODE", or "name@NODE" for a version that is not the default."""
    rows = [line.split() for line in readelf("--dyn-syms", library).splitlines()]
    symbols = [row for row in rows if len(row) >= 8 and row[0][:-1].isdigit()]
    return {row[7] for row in symbols if row[6] not in ("UND", "ABS") and row[4] != "LOCAL"}


def nodes(library: str) -> set[str]:
    return set(re.findall(r"Cnt: \d+ +Name: (IBVERBS_\S+)", readelf("--version-info", library)))


class Symbols(unittest.TestCase):
    ours = exports(LIBRARY)
    theirs = exports(os.environ["RDMA_CORE_LIBRARY"])

    def test_every_public_symbol_has_its_version(self) -> None:
        # The versions that are not the default serve programs built for libibverbs 1.0.
        public = {symbol for symbol in self.theirs if "@@IBVERBS_1." in symbol}
        assert len(public) >= 75
        assert public - self.ours == set()

    def test_every_version_node_exists(self) -> None:
        wanted = nodes(os.environ["RDMA_CORE_LIBRARY"])
        assert any("PRIVATE" in node for node in wanted)
        wanted |= {f"IBVERBS_1.{minor}" for minor in (0, 1, *range(5, 19))}
        assert wanted - nodes(LIBRARY) == set()

    def test_private_nodes_hold_only_the_gid_type(self) -> None:
        private = {symbol for symbol in self.ours if "IBVERBS_PRIVATE" in symbol}
        expected = {f"ibv_query_gid_type@{node}" for node in nodes(LIBRARY) if "PRIVATE" in node}
        assert private == expected

    def test_exports_are_the_headers_and_rdma_cores(self) -> None:
        extensions = [path for path in HEADERS if path.parent.name == "anyverbs"]
        # That header is librdmacm's, as are the calls named anyverbs_cm_*.
        headers = "".join(path.read_text() for path in extensions if path.name != "sockets.h")
        own = re.findall(r"(anyverbs_(?!cm_)\w+)\(", headers)
        declared = {*Declarations(INCLUDE).exported, *own}
        undeclared = {symbol.split("@")[0] for symbol in self.theirs if "@@IBVERBS_1." in symbol}
        names = {symbol.split("@")[0] for symbol in self.ours}
        private = {
            "ibv_query_gid_type",
            "anyverbs_private_direct",
            "anyverbs_private_library",
            "anyverbs_private_relay",
            "anyverbs_private_table",
        }
        assert names == declared | undeclared | private

    def test_extensions_have_their_own_node(self) -> None:
        extensions = {symbol for symbol in self.ours if symbol.startswith("anyverbs_")}
        assert extensions == {symbol for symbol in self.ours if "@@ANYVERBS_" in symbol}

    def test_needs_only_the_runtimes_and_is_never_unloaded(self) -> None:
        dynamic = readelf("--dynamic", LIBRARY)
        needed = set(re.findall(r"NEEDED.*\[(.*?)\.so", dynamic))
        runtime = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|gcc_s|stdc\+\+|(a|ub|t)san)")
        assert {n for n in needed if not runtime.fullmatch(n)} == {"libanyverbs-next"}
        assert "soname: [libibverbs.so.1]" in dynamic
        assert "NODELETE" in dynamic
