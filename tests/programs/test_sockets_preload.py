"""Unmodified socket programs under `anyverbs run --sockets`."""

import contextlib
import json
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

import socket_cases
from catalog import row
from cm_programs import await_output, await_success
from ends import SOMEBODY_ELSE
from needs import need_tools
from rig.process import wait_until

GROUP = "239.1.2.3"
CASES = Path(socket_cases.__file__).read_text()


def on_sockets(end, *options):
    return replace(end, options=options or ("--sockets",))


def totals(process):
    """Bytes that its connections moved by RDMA, and by TCP."""
    pattern = r"sent (\d+) bytes by RDMA and (\d+) by TCP, received (\d+) by RDMA and (\d+) by TCP"
    rows = [list(map(int, found)) for found in re.findall(pattern, process.stderr)]
    return sum(row[0] + row[2] for row in rows), sum(row[1] + row[3] for row in rows)


def queue_pair_messages(process):
    """The device's own count of what its queue pairs sent."""
    return sum(map(int, re.findall(r"\bmessages_sent=(\d+)", process.stderr)))


def assert_mostly_rdma(process):
    by_rdma, by_tcp = totals(process)
    assert by_rdma > 5 * by_tcp, str(process)


def iperf3_received(server, client):
    """iperf3 exits with 0 after an error, which only its report shows."""
    report = json.loads(client.stdout)
    assert "error" not in report, f"{server}\n{client}"
    return report["end"]["sum_received"]["bytes"]


@contextlib.contextmanager
def serving(end, banner, *argv):
    need_tools(argv[0])
    with end.start(*argv) as server:
        await_output(server, banner)
        yield server


@pytest.mark.parametrize(
    ("peer", "flags"),
    [
        row("here", "", quick=True),
        row("there", "-R", quick=True),
        row("here", "-P 4 --bidir", quick=False),
        row("here", "-Z", quick=False),
        row("there", "-P 4", quick=False),
    ],
)
def test_iperf3(request, here, peer, flags):
    with serving(on_sockets(here), "Server listening", "iperf3", "-s", "-1") as server:
        argv = ("iperf3", "-J", "-c", here.machine.ipv4, "-t", "1", *flags.split())
        with on_sockets(request.getfixturevalue(peer)).start(*argv) as client:
            await_success(server, client)
    assert sum(totals(client)) >= iperf3_received(server, client) > 0
    assert_mostly_rdma(client)


@pytest.mark.parametrize("plain", ["server", "client"])
def test_a_peer_that_is_not_on_anyverbs_is_reached_by_tcp(here, there, plain):
    def start(end, role, *argv):
        return end.start_unaided(*argv) if role == plain else on_sockets(end).start(*argv)

    need_tools("iperf3")
    with start(here, "server", "iperf3", "-s", "-1") as server:
        await_output(server, "Server listening")
        with start(there, "client", "iperf3", "-Jc", here.machine.ipv4, "-n", "10M") as client:
            await_success(server, client)
    assert iperf3_received(server, client) > 0


def ping_pong(server_end, client_end, server_flags, client_flags):
    with serving(server_end, "to block on socket", "sockperf", "server", *server_flags) as server:
        argv = ("sockperf", "ping-pong", "-t", "1", "--data-integrity", *client_flags)
        client = client_end.start(*argv).check()
        assert server.status is None, str(server)
    assert "dropped messages = 0;" in client.stdout, str(client)
    return client, int(re.search(r"Total Run.*ReceivedMessages=(\d+)", client.stdout)[1])


@pytest.mark.parametrize("peer", [row("here", quick=True), row("there", quick=False)])
def test_sockperf_over_tcp(request, here, peer):
    flags = ("--tcp", "-i", here.machine.ipv4)
    client_end = on_sockets(request.getfixturevalue(peer))
    client, messages = ping_pong(on_sockets(here), client_end, flags, flags)
    assert messages > 0
    assert_mostly_rdma(client)


@pytest.mark.parametrize("peer", [row("here", quick=False), row("there", quick=True)])
def test_sockperf_over_multicast(request, here, peer):
    def flags(end):
        own = end.machine.ipv4
        return ("-i", GROUP, "--mc-loopback-enable", "--mc-rx-if", own, "--mc-tx-if", own)

    ends = [on_sockets(end, "--datagrams", GROUP) for end in (here, request.getfixturevalue(peer))]
    client, messages = ping_pong(*ends, flags(ends[0]), (*flags(ends[1]), "-m", "1472"))
    sent = int(re.search(r"sent (\d+) datagrams to named", client.stderr)[1])
    assert sent >= messages > 0
    assert queue_pair_messages(client) >= sent, str(client)


@pytest.mark.parametrize(
    ("names", "accelerated"), [("11111", True), (f"{GROUP},11112", False)], ids=["named", "other"]
)
def test_sockperf_over_unicast_udp(here, names, accelerated):
    end = on_sockets(here, "--datagrams", names)
    flags = ("-i", here.machine.ipv4)
    client, messages = ping_pong(end, end, flags, flags)
    assert (queue_pair_messages(client) > messages // 2) == accelerated, str(client)


def test_a_named_port_still_answers_plain_udp(here):
    flags = ("-i", here.machine.ipv4)
    assert ping_pong(on_sockets(here, "--datagrams", "11111"), here, flags, flags)[1] > 0


FORKED_RECEIVER = """
import os, socket
door = socket.socket(type=socket.SOCK_DGRAM)
door.bind(("", 7502))
if os.fork() == 0:
    door.settimeout(10)
    print("listening", flush=True)
    for number in range(200):
        while len((datagram := door.recvfrom(100))[0]) == 16:  # A plain socket sees the probes.
            pass
        assert datagram[0] == b"#%d" % number, datagram
        door.sendto(*datagram)
    os._exit(0)
assert os.wait()[1] == 0
"""
SENDER = """
import socket
link = socket.socket(type=socket.SOCK_DGRAM)
link.settimeout(10)
for number in range(200):
    link.sendto(b"#%d" % number, ("127.0.0.1", 7502))
    assert link.recv(100) == b"#%d" % number
"""


@pytest.mark.parametrize("plain", ["neither", "receiver", "sender"])
def test_a_forked_child_gets_every_datagram_as_it_was_sent(here, plain):
    def start(role, source):
        end = on_sockets(here, "--datagrams", "7502")
        return (end.start_unaided if role == plain else end.start)("/usr/bin/python3", "-c", source)

    with start("receiver", FORKED_RECEIVER) as receiver:
        await_output(receiver, "listening")
        with start("sender", SENDER) as sender:
            await_success(receiver, sender)


def test_redis_serves_its_benchmark_and_a_plain_client(here, launcher):
    need_tools("redis-benchmark", "redis-check-rdb", "redis-cli")
    # It is one program under several names. The package that has this one also starts a service.
    program = launcher.parent / "redis-server"
    program.unlink(missing_ok=True)
    program.symlink_to(shutil.which("redis-check-rdb"))
    end = on_sockets(here)
    with serving(end, "Ready to accept", str(program), "--save", "") as server:
        benchmark = end.start("redis-benchmark", "-q", "-n", "30000", "-t", "incr").check()
        counter = here.start_unaided("redis-cli", "get", "counter:__rand_int__").check()
        here.start_unaided("redis-cli", "shutdown", "nosave").check()
        server.check()
    assert counter.stdout == "30000\n"
    assert_mostly_rdma(benchmark)
    assert_mostly_rdma(server)


def run_case(name, server_end, client_end, address):
    def start(end, role):
        return on_sockets(end).start("/usr/bin/python3", "-c", CASES, name, role, address)

    with start(server_end, "server") as server:
        await_output(server, "listening")
        with start(client_end, "client") as client:
            wait_until(lambda: None not in (server.status, client.status), 60)
            expected = -signal.SIGKILL if name.startswith("killed") else 0
            assert (server.status, client.status) == (0, expected), f"\n{server}\n{client}"


@pytest.mark.parametrize("name", socket_cases.CASES)
def test_on_one_host(here, name):
    run_case(name, here, here, "127.0.0.1")


@pytest.mark.parametrize(
    "name", [row(name, quick=name in ("forked_child", "file")) for name in socket_cases.CASES]
)
def test_on_two_hosts(here, there, name):
    run_case(name, here, there, here.machine.ipv4)


def test_over_ipv6(here, there):
    run_case("plain_echo", here, there, here.machine.ipv6)


def test_between_users(here):
    run_case("plain_echo", here, replace(here, user=SOMEBODY_ELSE), here.machine.ipv4)


def test_over_sdp(here):
    end = replace(here, settings=(*here.settings, "ANYVERBS_STREAM_PROTOCOL=sdp"))
    run_case("forked_child", end, end, "127.0.0.1")


# It names a plain client's connection as its own, and would be told READY if it were believed.
IMPOSTOR = """
import ctypes, socket, struct, sys
cm = ctypes.CDLL("librdmacm.so.1")
lane = cm.rsocket(socket.AF_INET, socket.SOCK_STREAM, 0)
assert cm.rsetsockopt(lane, 0x4156, 1, struct.pack("i", 0x13F), 4) == 0
server = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", 7500, 127, 0, 0, 1)
assert cm.rconnect(lane, server, 16) == 0
loopback = socket.inet_pton(socket.AF_INET6, "::ffff:127.0.0.1")
assert cm.rsend(lane, b"AVL1" + 2 * loopback + struct.pack("!HH", 7501, 7500), 40, 0) == 40
print("believed" if cm.rrecv(lane, ctypes.create_string_buffer(1), 1, 0) == 1 else "refused")
"""
PLAIN_CLIENT = """
import socket, time
link = socket.create_connection(("127.0.0.1", 7500), source_address=("", 7501))
while link.sendall(b"?") or link.recv(1):
    print("talking", flush=True)
    time.sleep(0.01)
"""


@pytest.mark.parametrize(("user", "verdict"), [(SOMEBODY_ELSE, "refused"), (65532, "believed")])
def test_only_a_connections_own_user_can_give_it_a_lane(here, user, verdict):
    python = ("/usr/bin/python3", "-c")
    with (
        serving(on_sockets(here), "listening", *python, CASES, "plain_echo", "server", ""),
        replace(here, user=65532).start_unaided(*python, PLAIN_CLIENT) as client,
    ):
        await_output(client, "talking")
        impostor = replace(here, user=user).start(*python, IMPOSTOR).check()
    assert impostor.stdout == f"{verdict}\n", str(impostor)
