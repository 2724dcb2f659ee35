"""Windows programs talk to Debian's unmodified rping and mckey on rxe. Ours are in peers/."""

import pytest

from catalog import row
from cm_programs import await_output, await_success
from needs import need_tools
from windows_rping import DEVICES, PORT, ROUNDS, run_rping

GROUP = "239.1.2.6"
MESSAGES = "20"


@pytest.mark.parametrize("windows_role", ["server", "client"])
@pytest.mark.parametrize(
    "device", [row(device, quick=device in ("soft", "netdirect")) for device in DEVICES]
)
def test_rping(windows_beside_rxe, rxe, device, windows_role):
    def start_ours(windows, address):
        return windows.start("rping_peer", windows_role, address, PORT, str(ROUNDS))

    run_rping(windows_beside_rxe, rxe, device, windows_role, start_ours)


@pytest.mark.parametrize("windows_role", ["send", "receive"])
def test_mckey(windows_beside_rxe, rxe, windows_role):
    """A receiver finishes only with all of its messages."""
    need_tools("mckey")

    def start(role):
        if role == windows_role:
            address = windows_beside_rxe.machine.ipv4
            return windows_beside_rxe.start("mckey_peer", role, address, GROUP, MESSAGES)
        sends = ["-s"] if role == "send" else []
        return rxe.start("mckey", "-m", GROUP, "-b", rxe.machine.ipv4, "-C", MESSAGES, *sends)

    with start("receive") as receiver:
        await_output(receiver, "joined")
        with start("send") as sender:
            await_success(sender, receiver)
    assert "data transfers complete" in receiver.stdout, str(receiver)
