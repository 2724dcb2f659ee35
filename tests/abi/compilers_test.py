"""The public headers compile without a warning, as C and C++."""

import os
import subprocess
import unittest
from pathlib import Path

import pytest

INCLUDE = Path(os.environ["OUR_INCLUDE"])
HEADERS = [*INCLUDE.glob("infiniband/*.h"), *INCLUDE.glob("anyverbs/*.h")]
HEADERS.remove(INCLUDE / "anyverbs/windows.h")
SOURCE = "".join(f"#include <{path.relative_to(INCLUDE)}>\n" for path in HEADERS)
LANGUAGES = [("c", "c11"), ("c++", "c++11"), ("c++", "c++20")]
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wundef", "-Wpedantic", "-Werror"]
TWO_CALLERS = """
#include <infiniband/verbs.h>
int post(struct ibv_qp* qp, struct ibv_send_wr* wr) { return ibv_post_send(qp, wr, &wr); }
int post_next(struct ibv_qp* qp, struct ibv_send_wr* wr) {
  return ibv_post_send(qp, wr->next, &wr);
}
int poll_one(struct ibv_cq* cq, struct ibv_wc* wc) { return ibv_poll_cq(cq, 1, wc); }
int poll_some(struct ibv_cq* cq, int room, struct ibv_wc* wc) { return ibv_poll_cq(cq, room, wc); }
"""
BY_POINTER = """
#include <infiniband/verbs.h>
int post(struct ibv_qp* qp, struct ibv_send_wr* wr) {
  int (*const call)(struct ibv_qp*, struct ibv_send_wr*, struct ibv_send_wr**) = ibv_post_send;
  return call(qp, wr, &wr);
}
"""


def direct_assembly(source: str, level: str) -> str:
    command = ["gcc", "-xc", level, f"-I{INCLUDE}", "-DANYVERBS_DIRECT=soft", "-S", "-o-", "-"]
    return subprocess.check_output(command, input=source, text=True)


class Compilers(unittest.TestCase):
    def compile(
        self,
        compiler: str,
        *options: str,
        source: str = SOURCE,
        languages: list[tuple[str, str]] = LANGUAGES,
    ) -> None:
        for language, standard in languages:
            command = [compiler, f"-x{language}", f"-std={standard}", f"-I{INCLUDE}", *options]
            done = subprocess.run(
                [*command, "-fsyntax-only", "-"],
                input=source,
                text=True,
                capture_output=True,
                check=False,
            )
            assert done.returncode == 0, done.stderr

    def test_gcc(self) -> None:
        self.compile("gcc", *STRICT)

    def test_clang(self) -> None:
        self.compile("clang", *STRICT)

    def test_older_c(self) -> None:
        self.compile("gcc", "-Wall", "-Werror", languages=[("c", "gnu89"), ("c", "c99")])

    def test_the_direct_build(self) -> None:
        self.compile("gcc", "-DANYVERBS_DIRECT=soft", *STRICT)
        self.compile("clang", "-DANYVERBS_DIRECT=soft", *STRICT)
        self.compile("gcc", "-DANYVERBS_DIRECT=soft", "-Werror", languages=[("c", "gnu89")])

    def test_the_direct_build_inlines_every_call(self) -> None:
        assembly = direct_assembly(TWO_CALLERS, "-O2")
        assert "post_next:" in assembly
        assert "post_send" not in assembly
        assert "poll_cq" not in assembly

    def test_the_direct_build_has_functions_to_point_to(self) -> None:
        assert "ibv_post_send" in direct_assembly(BY_POINTER, "-Og")

    def test_the_direct_build_for_no_such_device(self) -> None:
        with pytest.raises(AssertionError, match="must be soft or netdirect"):
            self.compile("gcc", "-DANYVERBS_DIRECT=mlx5")

    def test_under_the_distributions_other_headers(self) -> None:
        others = ["infiniband/sa.h", "infiniband/mlx5dv.h", "infiniband/efadv.h"]
        self.compile(
            "gcc",
            source="".join(f"#include <{name}>\n" for name in others),
            languages=[("c", "gnu11"), ("c++", "gnu++17")],
        )
