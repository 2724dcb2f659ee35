"""A NetworkDirect program on our provider talks to Debian's unmodified rping on rxe."""

import pytest

from ends import AnyVerbsOnWindows, Rxe
from windows_rping import PORT, ROUNDS, run_rping


@pytest.mark.parametrize("nd_role", ["server", "client"])
def test_send_read_and_write(windows_beside_rxe: AnyVerbsOnWindows, rxe: Rxe, nd_role: str) -> None:
    """The server READs and WRITEs with the client's tokens, and the client compares the bytes."""

    def start_ours(windows, address):
        program = str(windows.folder / "nd_peer.exe")
        return windows.start("anyverbs", "run", program, nd_role, address, PORT, str(ROUNDS))

    run_rping(windows_beside_rxe, rxe, "soft", nd_role, start_ours)
