"""Runs a measuring program once, and reads its figure."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from figures.places import Place
from rig.process import RigError, wait_until

LATENCY, RATE, BANDWIDTH = "µs", "M/s", "Gbit/s"


@dataclass(frozen=True)
class Load:
    unit: str
    size: int
    iterations: int

    @property
    def options(self) -> tuple[str, ...]:
        return ("-s", str(self.size), "-n", str(self.iterations))


def perftest(place: Place, load: Load, *command: str) -> float:
    """The median latency, or the mean rate or bandwidth."""
    options = ("-F",) if load.unit == LATENCY else ("-F", "--report_gbits", "--noPeak")
    report = place.run_pair(*command, *options, *load.options)
    line = re.search(rf"(?m)^ *{load.size}\s.*", report)
    if line is None:
        raise RigError(f"perftest gave no figure:\n{report}")
    return float(line[0].split()[3 if load.unit == BANDWIDTH else 4])


def ucx(place: Place, load: Load, test: str) -> float:
    settings = (f"UCX_TLS={'sm,self' if place.is_one_host else 'tcp'}", "UCX_LOG_LEVEL=error")
    report = place.run_pair(
        "env", *settings, "ucx_perftest", "-f", "-w", "1000", "-t", test, *load.options
    )
    figures = [float(word) for word in report.splitlines()[-1].split()]
    latency, per_second = figures[1], figures[7]
    in_units = {LATENCY: latency, RATE: per_second / 1e6, BANDWIDTH: per_second * load.size * 8e-9}
    return in_units[load.unit]


def _served(place: Place, server: tuple[str, ...], ready: str, client: tuple[str, ...]) -> str:
    with place.server.start("taskset", "-c", "1", "stdbuf", "-oL", *server) as serving:
        if not wait_until(lambda: ready in serving.stdout, 30):
            raise RigError(f"the server did not start:\n{serving}")
        return place.run("taskset", "-c", "0", *client)


def sockperf(place: Place, launch: tuple[str, ...], *options: str) -> float:
    """The median latency of its ping-pong, with 14-byte messages."""
    server = (*launch, "sockperf", "server", *options)
    client = (*launch, "sockperf", "ping-pong", "-t", "1", *options)
    report = _served(place, server, "to block on socket", client)
    median = re.search(r"percentile 50\.000 = *([\d.]+)", report)
    if median is None:
        raise RigError(f"sockperf gave no figure:\n{report}")
    return float(median[1])


def iperf3(place: Place, launch: tuple[str, ...], address: str) -> float:
    client = (*launch, "iperf3", "-J", "-t", "1", "-c", address)
    report = json.loads(_served(place, (*launch, "iperf3", "-s", "-1"), "listening", client))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


def write_rate(place: Place, anyverbs: str) -> float:
    """Millions of 8-byte WRITEs a second to mapped memory, by `anyverbs perf`."""
    options = ("-o", "write", "-m", "bandwidth", "-s", "8", "-t", "300ms", "--mapped", "--json")
    (result,) = json.loads(place.run(anyverbs, "perf", *options))["results"]
    return float(result["messages_per_second"]) / 1e6


def instructions(place: Place, program: str) -> float:
    """For each turn of a loop that switches callgrind on, and prints how often it turned."""
    with tempfile.TemporaryDirectory() as folder:
        options = ("--collect-atstart=no", f"--callgrind-out-file={folder}/%p")
        turns = int(place.run("valgrind", "--tool=callgrind", *options, program))
        profiles = "".join(path.read_text() for path in Path(folder).iterdir())
    return sum(map(int, re.findall(r"(?m)^totals: (\d+)", profiles))) / turns


def numbers(output: str) -> list[float]:
    return [float(line) for line in output.splitlines()]
