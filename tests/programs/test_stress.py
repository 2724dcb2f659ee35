"""Kills, stops, floods and a soak, all under traffic that checks itself."""

import json
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from catalog import row
from ends import SOMEBODY_ELSE
from nodes import Node, holdings, prove, sockets_in
from rig.network import Host
from rig.process import NOBODY, wait_until

OVER_UDP = ("ANYVERBS_LINK=udp",)
KILLS_BETWEEN_PROOFS = 20
MEMORY_CAP = ("prlimit", f"--data={128 << 20}", "--nofile=1024")


@pytest.fixture(scope="module")
def program(build, launcher):
    return Path(shutil.copy(build / "bin/stress-node", launcher.parent))


@pytest.fixture
def start(program):
    started = []

    def start_node(*arguments, **options):
        started[:] = [node for node in started if node.process.status is None]
        started.append(Node(program, *arguments, **options))
        return started[-1]

    yield start_node
    for node in started:
        node.process.kill()


def assert_holds_no_more(node, before, slack_kib):
    descriptors, kib = now = holdings(node)
    assert descriptors <= before[0] + 4, (before, now)
    assert kib <= before[1] + slack_kib, (before, now)


@pytest.mark.parametrize("link", ["local", "roce"])
@pytest.mark.parametrize("kills", [row(40, quick=True), row(1000, quick=False)])
def test_kills(start, network, link, kills):
    """Three processes of two users share a host and its port, and one at a time is killed."""
    dice = random.Random(kills)
    host = Host(network)
    # One is never killed. It stays off the others' port, or it would come to hold that for good.
    if link == "local":
        far, near_address, far_address, settings = host, "127.0.0.1", "127.0.0.1", ()
    else:
        far = Host(network)
        near_address, far_address, settings = host.ipv4, far.ipv4, OVER_UDP
    places = [(near_address, port) for port in (7001, 7002, 7003)]

    def start_mortal(index):
        peers = [*places[:index], *places[index + 1 :], (far_address, 7000)]
        user = dice.choice([NOBODY, NOBODY, SOMEBODY_ELSE])
        return start(host, places[index][1], peers, user=user, before=settings)

    witness = start(far, 7000, places, address=far_address)
    mortals = [start_mortal(index) for index in range(len(places))]
    prove([witness, *mortals])
    at_first = holdings(witness)

    killed = set()
    holders_killed = 0
    for count in range(1, kills + 1):
        time.sleep(dice.uniform(0, 0.06))
        index = dice.randrange(len(mortals))
        victim = mortals[index]
        assert victim.process.status is None, str(victim)
        holders_killed += victim.holds_port()
        victim.process.kill()
        killed.add(victim.number)
        assert victim.broken_peers <= killed, str(victim)
        mortals[index] = start_mortal(index)
        if count % KILLS_BETWEEN_PROOFS == 0:
            prove([witness, *mortals])

    print(f"{holders_killed} of {kills} held the port; {len(witness.broken_peers)} were in use")
    assert holders_killed >= kills // 10
    assert len(witness.broken_peers) >= kills // 10
    for node in (witness, *mortals):
        assert node.broken_peers <= killed, str(node)
    # A ring for each peer may be untouched at first, and all touched now.
    assert_holds_no_more(witness, (at_first[0] + 8, at_first[1]), slack_kib=8 << 10)
    for node in (witness, *mortals):
        node.process.kill()
    assert sockets_in(host) == sockets_in(far) == []


@pytest.mark.parametrize("link", ["local", "roce"])
def test_a_stopped_process_stalls_only_its_peers(start, network, link):
    host = Host(network)
    other = host if link == "local" else Host(network)

    def start_pair(port):
        near = start(host, port, [(other.ipv4, port + 1)])
        near.await_start()
        return [near, start(other, port + 1, [(host.ipv4, port)])]

    stopped, its_peer = start_pair(7000)
    bystanders = start_pair(7010)
    prove([stopped, its_peer, *bystanders])
    assert stopped.holds_port()
    for port in (7020, 7030, 7040):
        stopped.signal(signal.SIGSTOP)
        newcomers = start_pair(port)
        prove([*bystanders, *newcomers])
        for node in newcomers:
            node.process.kill()
        prove(bystanders)
        stopped.signal(signal.SIGCONT)
        prove([stopped, its_peer])
    assert [node.broken_peers for node in bystanders] == [set(), set()]


@pytest.mark.parametrize("kind", ["requests", "junk"])
@pytest.mark.parametrize("seconds", [row(2, quick=True), row(20, quick=False)])
def test_flood(start, launcher, network, kind, seconds):
    host, other, flooder = Host(network), Host(network), Host(network)
    target = start(host, 7000, [(other.ipv4, 7000)], before=MEMORY_CAP)
    peer = start(other, 7000, [(host.ipv4, 7000)])
    prove([target, peer])
    lasting = queue_pairs_of(launcher, target)

    script = str(Path(__file__).with_name("flood.py"))
    words = (kind, flooder.ipv4, host.ipv4, "7000", str(seconds))
    most_queue_pairs = 0
    with flooder.start(sys.executable, "-B", script, *words) as flood:
        assert wait_until(lambda: "flooding" in flood.stdout, 30), str(flood)
        while flood.status is None:
            prove([target, peer], "working")
            most_queue_pairs = max(most_queue_pairs, len(queue_pairs_of(launcher, target)))
        print(f"{flood.check().stdout.split()[-1]} packets; up to {most_queue_pairs} queue pairs")

    counters = report_on(launcher, target)["counters"]
    if kind == "junk":
        assert min(counters[name] for name in ("malformed", "bad_icrc", "unknown_qp")) > 0
    else:
        assert most_queue_pairs > 20, "the requests were not taken for real ones"
    prove([target, peer])
    assert len(lasting & queue_pairs_of(launcher, target)) >= 2, f"{target}\n{peer}"
    assert len(target.process.stderr.splitlines()) < 100


def test_stat_keeps_an_error_whose_queue_pair_has_gone(start, launcher, network):
    host, other = Host(network), Host(network)
    survivor, victim = start(host, 7000, [(other.ipv4, 7000)]), start(other, 7000, [])
    prove([survivor])
    assert report_on(launcher, survivor)["last_error"] is None
    victim.process.kill()
    assert wait_until(lambda: survivor.broken_peers, 30), str(survivor)
    assert "IBV_WC_RETRY_EXC_ERR" in report_on(launcher, survivor)["last_error"]["text"]


def report_on(launcher, node):
    words = ("stat", "--json", "--interval", "10ms", str(node.process.pid))
    return json.loads(node.host.start(str(launcher), *words).check().stdout)["processes"][0]


def queue_pairs_of(launcher, node):
    return {qp["qp"] for qp in report_on(launcher, node).get("queue_pairs", [])}


@pytest.mark.full
def test_soak(start, network, pytestconfig):
    """Both links at once. The first quarter of the time is for buffers and tables to fill."""
    seconds = 60 * pytestconfig.getoption("soak_minutes")
    host, other = Host(network), Host(network)
    places = [(host, 7000), (host, 7001), (other, 7000)]
    nodes = [
        start(*place, [(at.ipv4, port) for at, port in places if (at, port) != place])
        for place in places
    ]

    def run_for(time_left):
        end = time.monotonic() + time_left
        while time.monotonic() < end:
            prove(nodes)
            time.sleep(1)

    run_for(seconds / 4)
    settled = [holdings(node) for node in nodes]
    run_for(seconds * 3 / 4)
    print("descriptors and KiB:", settled, "then", [holdings(node) for node in nodes])
    for node, before in zip(nodes, settled, strict=True):
        assert_holds_no_more(node, before, slack_kib=1024)
        assert node.broken_peers == set(), str(node)
    for node in nodes:
        node.end()
    assert sockets_in(host) == sockets_in(other) == []
