"""Runs tests/stress/node.cpp, and looks at what it holds."""

import itertools
import os
import re
import signal
from pathlib import Path

from rig.process import DIE_WITH_PARENT, NOBODY, wait_until

_numbers = itertools.count(1)


class Node:
    """`peers` are pairs of an address and a port."""

    def __init__(self, program, host, port, peers, *, address="0.0.0.0", user=NOBODY, before=()):
        self.number = next(_numbers)
        self.host = host
        self.process = host.start(
            *DIE_WITH_PARENT,
            *(f"--reuid={user}", f"--regid={user}", "--clear-groups"),
            *("env", f"LD_LIBRARY_PATH={program.parents[1] / 'lib'}", *before),
            *map(str, (program, self.number, address, port, *itertools.chain(*peers))),
        )

    def __str__(self):
        return str(self.process)

    def signal(self, number):
        os.kill(self.process.pid, number)

    def count(self, line):
        assert self.process.status is None, str(self)
        return self.process.stdout.splitlines().count(line)

    def await_start(self):
        assert wait_until(lambda: self.count("listening"), 30), str(self)

    @property
    def broken_peers(self):
        return {int(number) for number in re.findall(r"broke (\d+)", self.process.stdout)}

    @property
    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    @property
    def kib(self):
        """Of resident memory that no file backs."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return sum(int(size) for size in re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status))

    def holds_port(self):
        """Whether it has the name by which the others find the port's holder."""
        table = (self.host.namespace.proc_net / "unix").read_text()
        inodes = re.findall(r" 00010000 \S+ \S+ +(\d+) @anyverbs/port/", table)
        for descriptor in Path(f"/proc/{self.process.pid}/fd").glob("*"):
            try:
                if inodes and os.readlink(descriptor) == f"socket:[{inodes[0]}]":
                    return True
            except FileNotFoundError:
                continue
        return False

    def end(self):
        self.signal(signal.SIGTERM)
        self.process.check(30)


def prove(nodes, answer="connected"):
    """Each moves verified data with all its peers; if "connected", on new connections too."""
    for node in nodes:
        node.await_start()
    before = {node: node.count(answer) for node in nodes}
    for node in nodes:
        node.signal(signal.SIGUSR2 if answer == "connected" else signal.SIGUSR1)
    proven = wait_until(lambda: all(node.count(answer) > before[node] for node in nodes), 25)
    assert proven, "\n".join(map(str, nodes))


def holdings(node):
    """Its descriptors and KiB: the least of several readings, since connections come and go."""
    readings = []
    for _ in range(8):
        prove([node])
        readings.append((node.descriptors, node.kib))
    return tuple(map(min, zip(*readings, strict=True)))


def sockets_in(host):
    """Every local and UDP socket, which is all that AnyVerbs can leave behind."""
    tables = (host.namespace.proc_net / name for name in ("unix", "udp", "udp6"))
    return [row for table in tables for row in table.read_text().splitlines()[1:]]
