"""The drivers' files are ones that the Windows kernel can load and run."""

import functools
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

BIN = Path(os.environ["OUR_BUILD"], "bin")
UNFIT = BIN / "unfit_driver.sys"
# Each part of the kernel, and MinGW's import library for it.
KERNEL = {
    "ntoskrnl.exe": "ntoskrnl",
    "hal.dll": "hal",
    "netio.sys": "netio",
    "ksecdd.sys": "ksecdd",
}


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


@pytest.fixture(params=["anyverbs.sys", "block_server.sys"])
def driver(request: pytest.FixtureRequest) -> Path:
    return BIN / str(request.param)


@functools.cache
def exports(module: str) -> set[str]:
    if module not in KERNEL:
        return set()
    library = output("x86_64-w64-mingw32-gcc-posix", f"-print-file-name=lib{KERNEL[module]}.a")
    return set(re.findall(r" I __imp_(\S+)", output("x86_64-w64-mingw32-nm", library.strip())))


def imports(image: Path) -> set[tuple[str, str]]:
    tables = re.split(r"\n +Name: ", output("llvm-readobj", "--coff-imports", image))[1:]
    return {
        (table.split()[0].lower(), name)
        for table in tables
        for name in re.findall(r"Symbol: (\S*) ", table)
    }


def foreign(imported: set[tuple[str, str]]) -> set[tuple[str, str]]:
    return {(module, name) for module, name in imported if name not in exports(module)}


def avx_instructions(image: Path) -> set[str]:
    """Their names, and no others that a compiler uses, begin with v."""
    code = output("x86_64-w64-mingw32-objdump", "--disassemble", "--no-show-raw-insn", image)
    return set(re.findall(r":\t(v\w+) ", code))


def test_it_imports_only_what_the_kernel_exports(driver: Path) -> None:
    assert ("ntoskrnl.exe", "ExAllocatePoolWithTag") in imports(driver)
    assert foreign(imports(driver)) == set()


def test_it_has_no_avx(driver: Path) -> None:
    assert avx_instructions(driver) == set()


def test_it_needs_no_runtime_to_start_it_or_to_grow_its_stack(driver: Path) -> None:
    symbols = output("x86_64-w64-mingw32-nm", driver)
    assert " T DriverEntry" in symbols
    assert re.findall(r"\S*(?:_GLOBAL__sub_I|chkstk|emutls|_pei386_runtime)\S*", symbols) == []


def test_it_is_native_relocatable_and_never_both_writable_and_executable(driver: Path) -> None:
    headers = output("llvm-readobj", "--file-headers", "--sections", driver)
    for mark in ("IMAGE_SUBSYSTEM_NATIVE", "DYNAMIC_BASE", "NX_COMPAT", "Name: .reloc"):
        assert mark in headers
    for section in headers.split("Section {"):
        assert not ("MEM_WRITE" in section and "MEM_EXECUTE" in section), section


def test_it_is_not_marked_for_plug_and_play(driver: Path) -> None:
    """Wine ignores the mark, but Windows would want a device for the driver."""
    assert "WDM_DRIVER" not in output("llvm-readobj", "--file-headers", driver)


def test_its_checksum_is_right(driver: Path) -> None:
    image = driver.read_bytes()
    at = struct.unpack_from("<I", image, 0x3C)[0] + 88
    summed = image[:at] + image[at + 4 :] + bytes(len(image) % 2)
    total = sum(word for (word,) in struct.iter_unpack("<H", summed))
    assert struct.unpack_from("<I", image, at)[0] == (total - 1) % 0xFFFF + 1 + len(image)


def test_the_checks_can_fail() -> None:
    assert foreign(imports(UNFIT)) == {("kernel32.dll", "GetCurrentProcessId")}
    assert foreign({("ntoskrnl.exe", "malloc")}) == {("ntoskrnl.exe", "malloc")}
    assert avx_instructions(UNFIT) == {"vxorps"}
