"""Every row of docs/performance.md: how it is measured, beside what, and its goal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from figures import tools
from figures.places import Lab, Place
from figures.tools import BANDWIDTH, LATENCY, RATE, Load
from rig.guest import Guest

Goals = dict[str, float | None]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: str
    goals: Goals  # As in Result.
    run_round: Callable[[], list[float]]
    # Times the rounds asked for. Fewer serve where a count is exact, or where a round is itself a
    # median of alternate slices; a single short shot needs more.
    effort: float = 1


def _perftest(
    lab: Lab, name: str, title: str, command: str, load: Load, goals: dict[str, float]
) -> Row:
    """A goal is against a test of UCX's, or else against one of floors.cpp."""

    def place() -> Place:
        if name.startswith("mtu1500"):
            return lab.two_hosts_mtu_1500
        return lab.two_hosts if name.startswith("wire") else lab.one_host

    def reference(which: str) -> float:
        if which.startswith("UCX "):
            return tools.ucx(place(), load, which.removeprefix("UCX "))
        return float(place().run_on_both(lab.program("floors"), which))

    def run_round() -> list[float]:
        theirs = [reference(which) for which in goals]
        launch = (lab.program("anyverbs"), "run", *command.split())
        return [tools.perftest(place(), load, *launch), *theirs]

    return Row(name, title, load.unit, dict(goals), run_round)


def _latency(iterations: int) -> Load:
    return Load(LATENCY, 8, iterations)


def _rate(iterations: int) -> Load:
    return Load(RATE, 8, iterations)


def _bandwidth(iterations: int) -> Load:
    return Load(BANDWIDTH, 65536, iterations)


# fmt: off
_ONE_HOST = (
    ("local-send-latency", "SEND latency, 8 B",
     "ib_send_lat", _latency(100_000), {"UCX tag_lat": 1.0}),
    ("local-send-rate", "SEND rate, 8 B",
     "ib_send_bw", _rate(3_000_000), {"UCX tag_bw": 1.0}),
    ("local-send-bandwidth", "SEND bandwidth, 64 KiB",
     "ib_send_bw", _bandwidth(40_000), {"UCX tag_bw": 1.1}),
    ("local-write-bandwidth", "WRITE bandwidth, 64 KiB",
     "ib_write_bw", _bandwidth(40_000), {"process_vm_writev_64k": 0.85}),
    ("mapped-write-latency", "Zero-copy WRITE latency, 8 B",
     "--zero-copy ib_write_lat", _latency(100_000), {"UCX ucp_put_lat": 1.3}),
    ("mapped-write-rate", "Zero-copy WRITE rate, 8 B",
     "--zero-copy ib_write_bw", _rate(5_000_000), {"UCX ucp_put_bw": 0.4}),
    ("mapped-write-bandwidth", "Zero-copy WRITE bandwidth, 64 KiB",
     "--zero-copy ib_write_bw", _bandwidth(100_000), {"memcpy_64k": 0.85}),
)
_TWO_HOSTS = (
    ("wire-send-latency", "SEND latency, 8 B",
     "ib_send_lat", _latency(20_000), {"UCX tag_lat": 0.9, "udp_one_way": 1.4}),
    ("wire-write-latency", "WRITE latency, 8 B",
     "ib_write_lat", _latency(10_000), {"udp_one_way": 1.6}),
    ("wire-send-rate", "SEND rate, 8 B",
     "ib_send_bw", _rate(400_000), {"UCX tag_bw": 10.0}),
    ("wire-write-bandwidth", "WRITE bandwidth, 64 KiB",
     "ib_write_bw", _bandwidth(15_000), {"UCX tag_bw": 1.0, "udp_gso_4096": 0.5}),
    ("wire-read-bandwidth", "READ bandwidth, 64 KiB",
     "ib_read_bw", _bandwidth(15_000), {"udp_gso_4096": 0.5}),
    ("mtu1500-write-bandwidth", "WRITE bandwidth, 64 KiB, MTU 1500",
     "ib_write_bw", _bandwidth(15_000), {"udp_gso_1024": 0.45}),
)
# The names are scale/main.cpp's.
_SCALE: tuple[tuple[str, str, str, Goals], ...] = (
    ("idle-qps", "Latency beside 10,000 idle QPs", LATENCY, {"none": 1.1}),
    ("idle-regions", "Latency beside 10,000 regions", LATENCY, {"none": 1.1}),
    ("idle-peers", "Latency beside 50 idle peers", LATENCY, {"none": 1.1}),
    ("active-writes", "WRITE bandwidth of 1,000 QPs", BANDWIDTH, {"one QP": 0.7}),
    ("active-sends", "SEND bandwidth of 1,000 QPs", BANDWIDTH, {"one QP": 0.7}),
    ("threads", "WRITE rate of two threads", RATE, {"one thread": 1.6}),
    ("connect-verbs", "Connecting 10,000 QPs by verbs", "ms", {"1,000 QPs": 12}),
    ("connect-rdmacm", "Connecting 10,000 QPs by rdmacm", "ms", {"1,000 QPs": 12}),
    ("idle-memory", "Memory of an idle QP", "KiB", {"": 16}),
    ("idle-cpu", "CPU time of an idle process, 1,000 QPs", "%", {"": 0.1}),
)
# fmt: on
_SCALE_EFFORT = {"connect-verbs": 3.0, "connect-rdmacm": 1.0}


def _loss(lab: Lab, per_thousand: int, goal: float) -> Row:
    def run_round() -> list[float]:
        launch = (lab.program("anyverbs"), "run", "ib_write_bw")
        places = (lab.two_hosts_losing(each) for each in (per_thousand, 0))
        return [tools.perftest(place, _bandwidth(5000), *launch) for place in places]

    percent = f"{per_thousand / 10:g}"
    title = f"WRITE bandwidth, 64 KiB, {percent}% lost"
    return Row(f"loss-{percent}", title, BANDWIDTH, {"no loss": goal}, run_round)


def _direct(lab: Lab) -> Iterator[Row]:
    def count() -> list[float]:
        programs = ("write-instructions-direct-soft", "write-instructions")
        return [tools.instructions(lab.one_host, lab.program(each)) for each in programs]

    def rate() -> list[float]:
        peer = tools.ucx(lab.one_host, _rate(5_000_000), "ucp_put_bw")
        ordinary = tools.write_rate(lab.one_host, lab.program("anyverbs"))
        return [tools.write_rate(lab.one_host, lab.program("anyverbs-direct-soft")), peer, ordinary]

    title = "An 8 B WRITE and its completion"
    yield Row("direct-instructions", title, "instructions", {"ordinary build": 0.7}, count, 0)
    goals: Goals = {"UCX ucp_put_bw": 1.0, "ordinary build": None}
    yield Row("direct-write-rate", "WRITE rate, 8 B", RATE, goals, rate)


def _icrc(lab: Lab, kib: int) -> Row:
    def run_round() -> list[float]:
        program = lab.program("crc-beside-libdeflate")
        return tools.numbers(lab.one_host.run(program, str(1024 * kib)))

    return Row(f"icrc-{kib}k", f"CRC-32 of {kib} KiB", BANDWIDTH, {"libdeflate": 1.0}, run_round)


def _scale(lab: Lab, link: str) -> Iterator[Row]:
    def row(figure: str, title: str, unit: str, goals: Goals) -> Row:
        def run_round() -> list[float]:
            place = lab.one_host if link == "local" else lab.two_hosts
            return tools.numbers(place.run_on_both(lab.program("scale"), figure))

        effort = 0 if "" in goals else _SCALE_EFFORT.get(figure, 0.6)
        return Row(f"scale-{link}-{figure}", title, unit, goals, run_round, effort)

    # On the wire the target needs a core, which leaves none for a second thread.
    return (row(*each) for each in _SCALE if link == "local" or each[0] != "threads")


def _sockets(lab: Lab) -> Iterator[Row]:
    group, loopback = "239.1.2.3", "127.0.0.1"
    Launch = tuple[str, ...]

    def row(
        name: str, title: str, unit: str, goal: float | None, measure: Callable[[Launch], float]
    ) -> Row:
        ours = (lab.program("anyverbs"), "run", "--sockets", "--datagrams", group)
        goals: Goals = {"the kernel": goal}
        return Row(name, title, unit, goals, lambda: [measure(ours), measure(())], 0.6)

    def multicast(launch: Launch, own: str) -> float:
        interface = ("--mc-rx-if", own, "--mc-tx-if", own, "--mc-loopback-enable")
        return tools.sockperf(lab.one_host, launch, "-i", group, *interface)

    def tcp(place: Place, launch: Launch, address: str) -> float:
        return tools.sockperf(place, launch, "--tcp", "-i", address)

    # fmt: off
    yield row("sockets-tcp-latency", "TCP latency, one host", LATENCY, 1 / 5,
              lambda launch: tcp(lab.one_host, launch, loopback))
    yield row("sockets-multicast-latency", "Multicast latency, on loopback", LATENCY, 1 / 5,
              lambda launch: multicast(launch, loopback))
    yield row("sockets-multicast-veth", "Multicast latency, one host on the veth", LATENCY, 1 / 5,
              lambda launch: multicast(launch, lab.one_host.server.ipv4))
    yield row("sockets-tcp-bandwidth", "TCP bandwidth, one host", BANDWIDTH, 1.5,
              lambda launch: tools.iperf3(lab.one_host, launch, loopback))
    yield row("sockets-wire-latency", "TCP latency, two hosts", LATENCY, None,
              lambda launch: tcp(lab.two_hosts, launch, lab.two_hosts.server.ipv4))
    yield row("sockets-wire-bandwidth", "TCP bandwidth, two hosts", BANDWIDTH, None,
              lambda launch: tools.iperf3(lab.two_hosts, launch, lab.two_hosts.server.ipv4))
    # fmt: on


def _guest(lab: Lab) -> Iterator[Row]:
    def row(name: str, title: str, tool: str, load: Load, goal: float) -> Row:
        def run_round() -> list[float]:
            command = (tool, "-x", str(Guest.GID_INDEX_IPV4), "-d")
            theirs = tools.perftest(lab.guest, load, *command, Guest.DEVICE)
            launch = (lab.program("anyverbs"), "run")
            return [tools.perftest(lab.guest, load, *launch, *command, "av_eth0"), theirs]

        return Row(name, title, load.unit, {"rxe": goal}, run_round)

    yield row("guest-send-latency", "SEND latency, 8 B", "ib_send_lat", _latency(2000), 1 / 5)
    yield row("guest-write-bandwidth", "WRITE bandwidth, 64 KiB", "ib_write_bw", _bandwidth(500), 5)


def tables(lab: Lab) -> dict[str, list[Row]]:
    return {
        "one-host": [_perftest(lab, *each) for each in _ONE_HOST],
        "two-hosts": [_perftest(lab, *each) for each in _TWO_HOSTS],
        "loss": [_loss(lab, 1, 0.5), _loss(lab, 10, 0.2)],
        "direct": list(_direct(lab)),
        "icrc": [_icrc(lab, kib) for kib in (1, 4)],
        "scale-local": list(_scale(lab, "local")),
        "scale-wire": list(_scale(lab, "wire")),
        "sockets": list(_sockets(lab)),
        "guest": list(_guest(lab)),
    }
