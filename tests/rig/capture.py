"""Records a host's RoCEv2 traffic, and has tshark decode it."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from rig.network import ROCE_PORT, Host, Machine
from rig.process import Process, RigError, wait_until

_DISCARD_PORT = 9

# These take a program's bytes for their own, and the first fails on any packet that is repeated.
_GUESSERS = ("rpcordma", "smc", "smb_direct", "nvme-rdma", "lnet", "iser", "fcoib")


@contextlib.contextmanager
def capture(host: Host, peer: Machine, file: Path) -> Iterator[None]:
    """Writes to `file` all that crosses the host's eth0 while entered."""

    # dumpcap starts and writes late. A marker in the file shows that it has caught up.
    def mark(marker: str) -> bool:
        host.start("bash", "-c", f"echo {marker} >/dev/udp/{peer.ipv4}/{_DISCARD_PORT}").check()
        return file.exists() and marker.encode() in file.read_bytes()

    def catch_up(marker: str) -> None:
        if not wait_until(lambda: mark(marker), 30):
            raise RigError(f"nothing is being captured:\n{dumpcap}")

    wanted = f"udp dst port {ROCE_PORT} or udp dst port {_DISCARD_PORT}"
    options = ["-q", "-P", "-B", "32", "-i", "eth0", "-f", wanted, "-w", str(file)]
    with host.start("dumpcap", *options) as dumpcap:
        catch_up("capture-begins")
        yield
        catch_up("capture-ends")


def decode(file: Path, display_filter: str, fields: Sequence[str]) -> list[dict[str, str]]:
    """The named fields of each RoCEv2 packet that matches; one that is absent is empty."""
    selected = f"udp.dstport == {ROCE_PORT} && ({display_filter})"
    # In two passes, as Wireshark reads: only then does it know a connection at its request.
    options = ["-2", "-n", "-r", str(file), "-Y", selected, "-T", "fields", "-E", "occurrence=f"]
    options += [f"--disable-protocol={name}" for name in _GUESSERS]
    tshark = Process(["tshark", *options, *(f"-e{field}" for field in fields)]).check()
    return [dict(zip(fields, row.split("\t"), strict=True)) for row in tshark.stdout.splitlines()]
