"""Through each Windows interface, tests/interfaces/peer.cpp talks to Debian's rping on rxe."""

import itertools

import pytest

from catalog import row
from windows_rping import PORT, ROUNDS, run_rping

INTERFACES = ["dapl", "winverbs", "ibal"]
DEVICES = ["soft", "netdirect"]
ROLES = ["server", "client"]
QUICK = [
    ("dapl", "netdirect", "server"),
    ("winverbs", "soft", "client"),
    ("ibal", "soft", "server"),
]


@pytest.mark.parametrize(
    ("interface", "device", "windows_role"),
    [row(*case, quick=case in QUICK) for case in itertools.product(INTERFACES, DEVICES, ROLES)],
)
def test_rping(windows_beside_rxe, rxe, interface, device, windows_role):
    def start_ours(windows, server_address):
        addresses = (windows.machine.ipv4, server_address)
        return windows.start(
            "interface_peer", interface, windows_role, *addresses, PORT, str(ROUNDS)
        )

    run_rping(windows_beside_rxe, rxe, device, windows_role, start_ours)
