"""One program, on our dat2.dll and on Debian's DAPL over rxe, talks to itself."""

import dataclasses
import subprocess
import tempfile
from pathlib import Path

import pytest

from catalog import row
from cm_programs import await_output, await_success
from needs import need, need_tools

DEVICES = {
    "soft": (),
    "netdirect": ("ANYVERBS_DEVICES=nd0", "ANYVERBS_ND_PROVIDER=anyverbs-nd.dll"),
}
# Too great for a port, so both ends must fold it into the same one.
QUALIFIER = "0x123456"


@pytest.fixture(scope="module")
def start_on_linux(pytestconfig, rxe):
    need_tools("cc")
    need(Path("/usr/include/dat2/udat.h").exists(), "libdapl-dev is not installed")
    with tempfile.TemporaryDirectory(prefix="anyverbs-", dir="/var/tmp") as folder:
        program, registry = Path(folder, "peer"), Path(folder, "dat.conf")
        source = pytestconfig.rootpath / "tests/dapl/peer.c"
        subprocess.run(["cc", "-o", program, source, "-ldat2"], check=True)
        provider = "u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0"
        registry.write_text(f'rxe {provider} "{rxe.machine.ipv4} 0" ""\n')
        yield lambda role, *rest: rxe.start(
            "env", f"DAT_OVERRIDE={registry}", str(program), role, "rxe", *rest
        )


@pytest.mark.parametrize("windows_role", ["server", "client"])
@pytest.mark.parametrize("device", [row(device, quick=device == "soft") for device in DEVICES])
def test_with_debians_provider(windows_beside_rxe, rxe, start_on_linux, device, windows_role):
    settings = windows_beside_rxe.settings + DEVICES[device]
    windows = dataclasses.replace(windows_beside_rxe, settings=settings)
    address = (windows if windows_role == "server" else rxe).machine.ipv4
    arguments = (address, QUALIFIER, "immediate" if device == "soft" else "plain")

    def start(role):
        if role != windows_role:
            return start_on_linux(role, *arguments)
        return windows.start("dapl_peer", role, "ibnic0v2", *arguments)

    with start("server") as server:
        await_output(server, "listening")
        with start("client") as client:
            await_success(server, client)
    assert "rejected with the reason" in client.stdout, str(client)
    for process in (server, client):
        assert "SEND, WRITE and READ verified" in process.stdout, str(process)
    ours = server if windows_role == "server" else client
    assert (" on nd0" in ours.stderr) == (device != "soft"), str(ours)
