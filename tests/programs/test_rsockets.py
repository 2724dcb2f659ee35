"""Debian's rsockets programs, with AnyVerbs and with Linux's rsockets on rxe; SDP; and Windows."""

import random
import re
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from catalog import row
from cm_programs import Program, await_listener, await_output, await_success, run, started
from ends import AnyVerbs, Family, Rxe
from needs import need_tools
from rig.capture import capture, decode
from rig.network import Host
from rig.process import wait_until

GROUP = "239.1.2.6"


def stream(program, flags):
    """-T v checks the bytes. A mistake is printed, but does not change the exit status."""
    both = f"{flags} -T v"
    return Program(
        f"{program}{flags.replace(' ', '')}",
        f"{program} -b {{any}} {both}",
        f"{program} -s {{address}} {both}",
        r"(?m)^custom .* [\d.]+$",
    )


# More messages than credits, and more bytes than the buffers hold.
RSTREAM = stream("rstream", "-S 3000 -C 300 -I 2")
RIOSTREAM = stream("riostream", "-S 70000 -C 1 -I 10")
STREAMS = [
    RSTREAM,
    RIOSTREAM,
    stream("rstream", "-S 1 -C 1 -I 1000 -T a"),
    stream("rstream", "-S 1000000 -C 1 -I 2 -T b -B 65536"),
    stream("rstream", "-S 64 -C 10 -I 10 -T r -k 1"),
    stream("riostream", "-S 64 -C 1 -I 100 -T a"),
]
# The fixtures of a server and of its client, and their link.
PLACES = {
    "one-host": ("here", "here", "local"),
    "two-hosts": ("here", "there", "roce"),
    "rxe-client": ("beside_rxe", "rxe", "roce"),
    "rxe-server": ("rxe", "beside_rxe", "roce"),
}


@pytest.fixture(params=PLACES)
def ends(request):
    *names, link = PLACES[request.param]
    return *map(request.getfixturevalue, names), link


@pytest.mark.parametrize(
    ("program", "family"),
    [row(each, Family.IPV4, quick=each in (RSTREAM, RIOSTREAM)) for each in STREAMS]
    + [row(RSTREAM, Family.IPV6, quick=False)],
)
def test_streams(ends, program, family):
    server, client, link = ends
    run(program, server, client, family.address(server.machine), link)


def test_rcopy(ends, launcher):
    server_end, client_end, _ = ends
    with tempfile.TemporaryDirectory(dir=launcher.parent) as scratch:
        Path(scratch).chmod(0o777)
        source = Path(scratch, "source")
        source.write_bytes(random.Random(1).randbytes(1_234_567))
        source.chmod(0o644)
        copy = "/run/tmp/rcopy" if isinstance(server_end, Rxe) else f"{scratch}/copy"
        with started(server_end, "rcopy", "") as server:
            await_listener(server_end, server)
            client = client_end.start("rcopy", str(source), f"{server_end.machine.ipv4}:{copy}")
            assert "1234567 bytes in" in client.check().stdout, f"\n{server}\n{client}"
        server_end.machine.start("cmp", str(source), copy).check()


def await_udp_port(end, server):
    assert wait_until(lambda: ":7174" in end.machine.start("ss", "-uln").check().stdout, 60), str(
        server
    )


@pytest.mark.parametrize("flags", [row("-T e", quick=True), row("-T a", quick=False)])
def test_udpong(ends, build, launcher, flags):
    server_end, client_end, _ = ends
    address = server_end.machine.ipv4
    remedy = shutil.copy(build / "tests/sockets/libroute_to_self.so", launcher.parent)

    def udpong(end, arguments):
        prefix = f"env LD_PRELOAD={remedy} " if isinstance(end, Rxe) else ""
        return started(end, f"{prefix}udpong {arguments}", address)

    def sent_by_rdma(client):
        if isinstance(client_end, AnyVerbs):
            return int(re.search(r"messages_sent=(\d+)", client.stderr)[1])
        report = server_end.start_unaided(str(launcher), "stat", "--json").check().stdout
        return max(map(int, re.findall(r'"messages_received": ?(\d+)', report)))

    # udpong repeats a request after a millisecond, from the buffer that stale answers overwrite. So
    # one datagram that a busy machine drops can keep it going for ever.
    for _attempt in range(3):
        with udpong(server_end, "-b {address}") as server:
            await_udp_port(server_end, server)
            with udpong(client_end, f"-s {{address}} -S 1000 -C 50 {flags}") as client:
                if not wait_until(lambda client=client: client.status is not None, 20):
                    continue
            assert (client.status, "custom" in client.stdout) == (0, True), f"\n{server}\n{client}"
            # Only the first few go by UDP, but a burst may be over before the peer has answered.
            assert flags != "-T e" or sent_by_rdma(client) > 25, f"\n{server}\n{client}"
            return
    pytest.fail(f"\n{server}\n{client}")


@pytest.mark.full
def test_linuxs_datagram_rsockets_need_that_remedy_on_roce(rxe):
    client = rxe.start("udpong", "-s", rxe.machine.ipv4).wait()
    assert (client.status, "rconnect: " in client.stderr) == (255, True), str(client)


def test_tshark_decodes_sdp(launcher, network, tmp_path):
    need_tools("dumpcap", "tshark")
    settings = ("ANYVERBS_LOG=info", "ANYVERBS_STREAM_PROTOCOL=sdp")
    server, client = (
        AnyVerbs(launcher, Host(network, offload=False), settings=settings) for _ in range(2)
    )
    file = tmp_path / "sdp.pcap"
    with capture(server.machine, client.machine, file):
        run(stream("rstream", "-S 500 -C 1 -I 5"), server, client, server.machine.ipv4, "roce")

    names = ("bsdh.mid", "bsdh.len", "bsdh.mseq", "hh.majv", "hh.ipv", "hh.localrcvsz", "hh.dst_ip")
    fields = [f"infiniband_sdp.{name}" for name in names]
    packets = decode(file, "infiniband_sdp.bsdh.len > 0", ["ip.src", "_ws.malformed", *fields])
    assert not any(packet["_ws.malformed"] for packet in packets)

    def messages(end):
        own = [packet for packet in packets if packet["ip.src"] == end.machine.ipv4]
        return list(dict.fromkeys(tuple(packet[field] for field in fields) for packet in own))

    hello, *sent = messages(client)
    assert [int(value, 0) for value in hello[:6]] == [0, 92, 0, 2, 4, 8208]
    assert hello[6] == f"::{server.machine.ipv4}"
    hello_ack, *answered = messages(server)
    assert int(hello_ack[0], 0) == 1
    for each in (sent, answered):
        data = [[int(value, 0) for value in message[:3]] for message in each]
        assert [length for kind, length, _ in data if kind == 0xFF].count(16 + 500) == 5
        assert data[-1][0] in (2, 3)
        assert [serial for *_, serial in data] == list(range(1, len(data) + 1))


CARD = ("ANYVERBS_ND_PROVIDER=anyverbs-test-card.dll", "ANYVERBS_DEVICES=nd0")


@pytest.mark.parametrize(
    ("server", "client", "settings"),
    [
        row("windows", "there", (), quick=True),
        row("there", "windows", (), quick=False),
        row("there", "windows", CARD, quick=True),
        row("windows", "there", CARD, quick=False),
        row("windows", "other_windows", (), quick=False),
        row("windows_beside_rxe", "rxe", (), quick=False),
    ],
)
def test_the_example_streams_with_windows(request, examples, server, client, settings):
    def end_called(name):
        end = request.getfixturevalue(name)
        return replace(end, settings=end.settings + settings) if "windows" in name else end

    place = (end_called(server).machine.ipv4, "7471")
    with examples.start(end_called(server), "rsockets_echo", "server", *place) as first:
        await_output(first, "listening on")
        with examples.start(end_called(client), "rsockets_echo", "client", *place) as second:
            await_success(first, second)
    for process in (first, second):
        assert "5000000 bytes echoed" in process.stdout, str(process)
    assert ("on nd0" in first.stderr + second.stderr) == bool(settings)


@pytest.mark.parametrize(
    ("sender", "receiver"),
    [row("windows", "there", quick=True), row("there", "windows", quick=True)],
)
def test_the_example_multicasts_with_windows(request, examples, sender, receiver):
    def start(name, role):
        end = request.getfixturevalue(name)
        return examples.start(end, "rsockets_echo", role, end.machine.ipv4, "7471", GROUP)

    with start(receiver, "receive") as member:
        await_output(member, "listening to")
        with start(sender, "send") as source:
            await_success(source, member)
    assert "50 datagrams of 1472 bytes verified" in member.stdout, str(member)
    # Two packets for each, since the link's MTU is 1500.
    assert "messages_sent=100 " in source.stderr, str(source)
