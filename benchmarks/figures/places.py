"""Where a client and a server run. Each place is made when a row first asks for it."""

import itertools
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rig.guest import Guest
from rig.namespace import Namespace
from rig.network import ROCE_PORT, Network
from rig.ports import is_listening
from rig.process import Process, RigError, wait_until

_PORTS = itertools.count(20000)
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Host:
    namespace: Namespace
    ipv4: str

    def start(self, *argv: str) -> Process:
        return self.namespace.start(*argv)

    def is_listening(self, tcp_port: int) -> bool:
        return is_listening(self.namespace.proc_net, tcp_port)


@dataclass(frozen=True)
class Place:
    client: Host | Guest
    server: Host | Guest

    @property
    def is_one_host(self) -> bool:
        return self.client is self.server

    def run(self, *argv: str) -> str:
        return self.client.start(*argv).check(_PATIENCE_SECONDS).stdout

    def run_on_both(self, *argv: str) -> str:
        """For a program of ours that enters the two hosts by itself."""
        words = []
        for host in (self.client, self.server):
            assert isinstance(host, Host)
            words += [f"/proc/{host.namespace.pid}/ns/net", host.ipv4]
        return self.run(*argv, *words)

    def run_pair(self, *argv: str) -> str:
        """Runs a server on core 1 and its client on core 0. Returns what the client printed."""
        port = next(_PORTS)
        command = (*argv, "-p", str(port))
        with self.server.start("taskset", "-c", "1", *command) as server:
            wait_until(
                lambda: server.status is not None or self.server.is_listening(port),
                _PATIENCE_SECONDS,
            )
            if server.status is not None:
                raise RigError(f"the server did not wait for a client:\n{server}")
            return self.run("taskset", "-c", "0", *command, self.server.ipv4)


class Lab(ExitStack):
    """The programs of one build, and the places to run them."""

    def __init__(self, build: Path) -> None:
        super().__init__()
        self._build = build.resolve()

    def program(self, name: str) -> str:
        return str(self._build / "bin" / name)

    @cached_property
    def one_host(self) -> Place:
        return Place(self.two_hosts.server, self.two_hosts.server)

    @cached_property
    def two_hosts(self) -> Place:
        return self._veth_pair(mtu=9000)

    @cached_property
    def two_hosts_mtu_1500(self) -> Place:
        return self._veth_pair(mtu=1500)

    @cached_property
    def guest(self) -> Place:
        guest = Guest(self.enter_context(Network()))
        return Place(guest, guest)

    def two_hosts_losing(self, per_thousand: int) -> Place:
        """A new pair, on which each packet of a GSO send travels, and is lost, alone."""
        place = self._veth_pair(mtu=9000)
        for host in (place.client, place.server):
            assert isinstance(host, Host)
            host.namespace.ip("link set eth0 gso_max_segs 1")
            host.namespace.run(
                "nft",
                "add table inet loss;"
                "add chain inet loss cable { type filter hook input priority 0; };"
                f"add rule inet loss cable udp dport {ROCE_PORT} "
                f"numgen random mod 1000 < {per_thousand} drop",
            )
        return place

    # With no bridge between them, whose cost would hide part of ours.
    def _veth_pair(self, mtu: int) -> Place:
        client, server = (
            Host(self.enter_context(closing(Namespace())), f"198.18.0.{number}")
            for number in (1, 2)
        )
        client.namespace.ip(f"link add eth0 type veth peer name eth0 netns {server.namespace.pid}")
        for host in (client, server):
            host.namespace.ip(f"address add {host.ipv4}/24 dev eth0")
            host.namespace.ip(f"link set eth0 mtu {mtu} up")
        return Place(client, server)
