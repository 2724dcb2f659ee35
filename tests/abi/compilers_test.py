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
