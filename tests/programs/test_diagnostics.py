"""`anyverbs doctor` on networks that are broken for the purpose, and `stat` beside other users."""

import json
import re
from dataclasses import replace

import pytest

from catalog import Case
from ends import SOMEBODY_ELSE, AnyVerbs
from needs import need_tools
from pair import Pair
from rig.network import ROCE_PORT, Host, Network
from rig.process import wait_until

ENDLESS = Case("ib_write_bw").plus("--run_infinitely -D 1 -t 4")
HOLD_THE_PORT = f"""
import socket, time
held = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
held.bind(("", {ROCE_PORT}))
print("bound", flush=True)
time.sleep(100)
"""


def command(end, *words):
    if isinstance(end, AnyVerbs):
        return end.start_unaided(str(end.launcher), *words)
    return end.start("anyverbs", *words)


def findings(end, *words):
    """Each subject's verdict and text. The exit status must agree with the worst."""
    doctor = command(end, "doctor", *words).wait()
    lines = re.findall(r"^(ok|SLOW|FAIL) +(.{13})(.*(?:\n {19}.*)?)", doctor.stdout, re.MULTILINE)
    found = {subject.strip(): f"{verdict} {text}" for verdict, subject, text in lines}
    verdicts = {verdict for verdict, _, _ in lines}
    assert doctor.status == (1 if "FAIL" in verdicts else 3 if "SLOW" in verdicts else 0), doctor
    return found


def examine(end, peer, address=None):
    with command(peer, "doctor", "--listen") as listener:
        assert wait_until(lambda: "Listening" in listener.stdout, 60), str(listener)
        return findings(end, "--timeout", "1s", address or peer.machine.ipv4)


def add_rule(end, hook, rule, kind="filter"):
    need_tools("nft")
    end.machine.namespace.run(
        "nft",
        f"add table ip t; add chain ip t c {{ type {kind} hook {hook} priority 0; }};"
        f"add rule ip t c {rule}",
    )


def assert_all_is_well(found):
    for subject in ("port", "outward", "NAT", "inward", "MTU"):
        assert found[subject].startswith("ok"), found


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_a_healthy_path(here, there, family):
    found = examine(here, there, getattr(there.machine, family))
    assert_all_is_well(found)
    assert "1024 at both ends" in found["MTU"]


def test_between_windows_and_linux(windows, there):
    assert_all_is_well(examine(windows, there))
    assert_all_is_well(examine(there, windows))


def test_beside_running_programs(here, there):
    with Pair(ENDLESS, there, here) as pair:
        pair.connect()
        assert wait_until(lambda: "remote address" in pair.client.stdout, 30), str(pair)
        found = examine(here, there)
        assert_all_is_well(found)
        # Without a doctor, a host does not answer.
        silent = findings(here, "--timeout", "300ms", there.machine.ipv4)
        assert "no doctor listens" in silent["outward"]
        stranger = findings(replace(here, user=SOMEBODY_ELSE))
        assert re.match(rf"SLOW .*another user's .*pid {pair.client.pid}", stranger["port"])


def test_a_held_port(here):
    with here.start_unaided("/usr/bin/python3", "-c", HOLD_THE_PORT) as holder:
        assert wait_until(lambda: "bound" in holder.stdout, 30), str(holder)
        assert f"FAIL UDP 4791 is held by python3 (pid {holder.pid})" in findings(here)["port"]
        moved = findings(replace(here, settings=("ANYVERBS_PORT=4792",)))
        assert moved["port"] == "ok UDP 4792 is free"


def test_nobody_there(here, there):
    found = findings(here, "--timeout", "300ms", there.machine.ipv4)
    assert found["outward"].startswith("FAIL nothing listens")


def test_the_peers_firewall(here, there):
    add_rule(there, "input", f"udp dport {ROCE_PORT} drop")
    assert "a firewall drops" in examine(here, there)["outward"]


def test_our_own_firewall(here, there):
    add_rule(here, "input", f"udp dport {ROCE_PORT} drop")
    found = examine(here, there)
    assert found["outward"].startswith("ok")
    assert found["inward"].startswith("FAIL a firewall keeps the peer")


def test_nat(here, there):
    here.machine.namespace.ip("address add 198.18.0.200/24 dev eth0")
    add_rule(here, "postrouting", f"udp dport {ROCE_PORT} snat to 198.18.0.200", kind="nat")
    assert f"FAIL the peer sees {here.machine.ipv4} as 198.18.0.200" in examine(here, there)["NAT"]


def test_nat_on_the_way_back_alone(here, there):
    add_rule(there, "postrouting", f"udp dport {ROCE_PORT} masquerade random", kind="nat")
    assert "FAIL the peer's packets are changed" in examine(here, there)["NAT"]


def test_mtus(launcher):
    with Network(mtu=9000) as network:
        here, there = (AnyVerbs(launcher, Host(network)) for _ in range(2))
        network.switch.ip(f"link set port{there.machine.number} mtu 3000")
        assert "would use 4096, but the path carries only 2048" in examine(here, there)["MTU"]
        there.machine.namespace.ip("link set eth0 mtu 1500")
        assert "FAIL this end would use 4096, and the peer 1024" in examine(here, there)["MTU"]


@pytest.mark.parametrize(
    ("subject", "injection", "advice"),
    [
        ("kernel copy", "process_vm_readv:error=EPERM", "ptrace_scope"),
        # The size is a setting of the whole machine, so here the answer is made 4 KiB.
        ("buffers", "getsockopt:poke_exit=@arg4=00100000", "net.core.rmem_max"),
    ],
)
def test_what_the_system_withholds(here, subject, injection, advice):
    need_tools("strace")
    words = ("strace", "-fqo/dev/null", f"--inject={injection}", str(here.launcher), "doctor")
    doctor = here.start_unaided(*words).wait()
    assert re.search(rf"SLOW +{subject} .*\n.*{advice}", doctor.stdout), str(doctor)
    assert doctor.status == 3


def test_stat_shows_a_user_only_their_own(here, there):
    def report(end):
        return json.loads(command(end, "stat", "--json", "-i", "200ms").check().stdout)

    with Pair(ENDLESS, there, here) as pair:
        pair.connect()
        assert wait_until(lambda: "#bytes" in pair.client.stdout, 30), str(pair)
        for user in (here.user, 0):
            (process,) = report(replace(here, user=user))["processes"]
            assert (process["program"], process["pid"]) == ("ib_write_bw", pair.client.pid)
            (qp,) = process["queue_pairs"]
            assert (qp["link"], qp["route"]) == ("roce", "udp")
            assert qp["peer_address"] == there.machine.ipv4
            assert qp["window_bytes"] > 0
        strangers = report(replace(here, user=SOMEBODY_ELSE))
        assert (strangers["processes"], strangers["hidden"]) == ([], 1)
