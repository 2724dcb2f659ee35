"""The DLLs export their API and no more, and need only what Windows comes with."""

import re
import subprocess

import pytest

from abi.windows.toolchains import BUILD, HEADERS, WINOFED, declared

LIBRARIES = ["ibverbs", "rdmacm"]
DLLS = {name: f"lib{name}.dll" for name in LIBRARIES} | {name: f"{name}.dll" for name in WINOFED}
SYSTEM = {"advapi32", "bcrypt", "iphlpapi", "kernel32", "msvcrt", "ntdll", "ws2_32"}


def read(file: str, *options: str) -> str:
    return subprocess.check_output(["llvm-readobj", *options, BUILD / file], text=True)


def names(library: str, table: str) -> set[str]:
    return set(re.findall(r"^ +Name: (\S+)", read(f"bin/{DLLS[library]}", table), re.MULTILINE))


def test_exports_are_what_the_headers_declare() -> None:
    api = set(declared(*HEADERS).exported)
    of_rdmacm = {name for name in api if name.startswith("r") or "_cm_" in name}
    assert {"rdma_connect", "rpoll", "anyverbs_open_cm_event_handle"} <= of_rdmacm
    assert names("rdmacm", "--coff-exports") == of_rdmacm
    private = {
        "anyverbs_private_direct",
        "anyverbs_private_library",
        "anyverbs_private_relay",
        "anyverbs_private_table",
        "anyverbs_private_set_errno",
    }
    assert names("ibverbs", "--coff-exports") == api - of_rdmacm | private


@pytest.mark.parametrize("library", DLLS)
def test_imports_are_ours_and_the_systems(library: str) -> None:
    imported = {name.lower().removesuffix(".dll") for name in names(library, "--coff-imports")}
    assert "kernel32" in imported
    others = {name for name in imported - SYSTEM if not name.startswith("api-ms-win-core-")}
    needs = {"ibverbs": set(), "complib": set(), "rdmacm": {"libibverbs"}}
    assert others == needs.get(library, {"libibverbs", "librdmacm"})


@pytest.mark.parametrize("library", DLLS)
def test_import_library_is_in_microsofts_format_and_binds_by_name(library: str) -> None:
    short_import = r"File: (\S+)\nFormat: COFF-import-file\nType: (?:code|data)\nName type: name\n"
    members = re.findall(short_import + r"Symbol: __imp_(\w+)", read(f"lib/{library}.lib"))
    assert set(members) == {(DLLS[library], name) for name in names(library, "--coff-exports")}


@pytest.mark.parametrize("library", DLLS)
def test_is_hardened_and_has_a_version(library: str) -> None:
    described = read(f"bin/{DLLS[library]}", "--file-headers", "--coff-resources")
    for mark in ("DYNAMIC_BASE", "HIGH_ENTROPY_VA", "NX_COMPAT", "Type: VERSIONINFO"):
        assert mark in described


def test_the_program_for_the_universal_runtime_imports_no_other() -> None:
    imports = read("bin/caller_ucrtbase.exe", "--coff-imports")
    assert "ucrtbase.dll" in imports
    assert "msvcrt.dll" not in imports
