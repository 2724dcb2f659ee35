"""The machine that the figures come from, in words."""

import os
import platform
import re
import subprocess
import textwrap
from pathlib import Path

_PACKAGES = {"GCC": "g++", "perftest": "perftest", "UCX": "ucx-utils", "libdeflate": "libdeflate0"}
_INSTRUCTIONS = {"avx2": "AVX2", "avx512f": "AVX-512", "vpclmulqdq": "VPCLMULQDQ"}


def description() -> str:
    cpu = dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text()))
    flags = cpu.get("flags", "").split()
    traits = [f"{key} {cpu[key]}" for key in ("cpu family", "model") if key in cpu]
    traits += [name for flag, name in _INSTRUCTIONS.items() if flag in flags]
    software = [
        f"Linux {_numbers(platform.release())}",
        platform.freedesktop_os_release()["PRETTY_NAME"],
        *(f"{name} {_version(package)}" for name, package in _PACKAGES.items()),
    ]
    words = (
        f"A {'virtual ' if 'hypervisor' in flags else ''}machine with {os.cpu_count()} cores of "
        f"{cpu.get('model name', platform.machine())} ({', '.join(traits).removeprefix('cpu ')}). "
        f"{', '.join(software)}."
    )
    return textwrap.fill(words, 100)


def _version(package: str) -> str:
    ask = ("dpkg-query", "--show", "--showformat=${Version}", package)
    return _numbers(subprocess.check_output(ask, text=True).split(":")[-1])  # After the epoch.


def _numbers(version: str) -> str:
    return ".".join(re.findall(r"\d+", version)[:2])
