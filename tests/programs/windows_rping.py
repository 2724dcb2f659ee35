"""A Windows program that speaks rping's protocol, opposite Debian's unmodified rping on rxe."""

import dataclasses
import re

from cm_programs import await_listener, await_success
from needs import need_tools

PORT = "7174"
ROUNDS = 10

# The settings that put a Windows program on each device. rping knows nothing of the opt-ins.
OUR_PROVIDER = ("ANYVERBS_DEVICES=nd0", "ANYVERBS_ND_PROVIDER=anyverbs-nd.dll")
DEVICES = {
    "soft": (),
    "netdirect": OUR_PROVIDER,
    "netdirect-card": ("ANYVERBS_DEVICES=nd0", "ANYVERBS_ND_PROVIDER=anyverbs-test-card.dll"),
    "netdirect-opt-in": (
        *OUR_PROVIDER,
        *("ANYVERBS_ND_IMMEDIATE=1", "ANYVERBS_ND_WAIT_FOR_RECEIVE=1"),
    ),
}


def start_rping(rxe, role, address):
    """-V makes a client compare what was read from it with what was written back."""
    need_tools("rping")
    flags = f"-{role[0]} -a {address} -p {PORT} -C {ROUNDS} -S 3000 -v -V"
    return rxe.start("rping", *flags.split())


def run_rping(windows, rxe, device, windows_role, start_ours):
    """`start_ours` takes the Windows end, set up for `device`, and the server's address."""
    settings = windows.settings + DEVICES[device]
    windows = dataclasses.replace(windows, settings=settings)
    server_end = windows if windows_role == "server" else rxe
    address = server_end.machine.ipv4

    def start(role):
        if role != windows_role:
            return start_rping(rxe, role, address)
        return start_ours(windows, address)

    with start("server") as server:
        await_listener(server_end, server)
        with start("client") as client:
            await_success(server, client)
    for process in (server, client):
        rounds = re.findall(r"ping data: rdma-ping-(\d+): ", process.stdout)
        assert rounds == [str(number) for number in range(ROUNDS)], str(process)
    ours = server if windows_role == "server" else client
    # A client that moves its own queue pair is told of the response, and of nothing after it.
    used_netdirect = re.search(r"(ESTABLISHED|CONNECT_RESPONSE).* on nd0", ours.stderr)
    assert bool(used_netdirect) == (device != "soft"), str(ours)
