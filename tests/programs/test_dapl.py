"""Debian's unmodified DAPL and its test programs run on AnyVerbs, with no configuration."""

import re
import signal
from dataclasses import dataclass

import pytest

from catalog import row
from cm_programs import await_listener, await_output, await_success, links_used
from ends import AnyVerbs, End, Rxe
from needs import need_tools
from rig.process import Process, wait_until


@dataclass(frozen=True)
class Dtest:
    """A command line that server and client share, and what both must print."""

    command: str
    proof: str

    def __str__(self) -> str:
        return self.command.replace(" ", "")


def dtest(flags: str) -> Dtest:
    proof = "DAPL Test Complete. PASSED"
    if "-W" in flags or "-w" in flags:
        return Dtest(f"dtest {flags}", proof)
    # An end may READ before its peer has changed the text, and then finds what it wrote there.
    moved = r"write buffer contains: \w+ RDMA write data.*read buffer contains: \w+ RDMA \w+ data"
    return Dtest(f"dtest {flags}", f"{moved}.*{proof}")


def dtestcm(count: int, flags: str = "") -> Dtest:
    return Dtest(f"dtestcm -c {count} {flags}", f"ALL {count} CONNECTED.*Connection Test Complete")


def dtestsrq(count: int, flags: str = "") -> Dtest:
    return Dtest(f"dtestsrq -c {count} {flags}", f"ALL {count} CONNECTED.*SRQ Test Complete")


SMALL = "-b 4096 -B 10"
# It sleeps for six seconds.
DTESTX = Dtest("dtestx", "IMMEDIATE_DATA test - PASSED.*SWAP test - PASSED.*ADD test - PASSED")
PLAIN = [dtest(SMALL), dtestcm(5, "-w"), dtestsrq(2, "-B 4"), DTESTX]
VARIANTS = [
    dtest(f"{SMALL} -p"),
    dtest(f"{SMALL} -c"),
    dtest(f"{SMALL} -W -D"),
    dtest("-b 1000000 -B 10"),
    dtestcm(100),
    dtestsrq(20, "-B 20 -t 10"),
]

_OPERATIONS = "client SR 256 server RW 4096 2 server RR 4096 server SR 256"
# Each client's test, its flags, and what it must print. -V validates the data.
DAPLTESTS = {
    "transaction": ("T", f"-i 20 -V {_OPERATIONS}", "Stats .* 1 threads, 1 EPs"),
    "performance": ("P", "-i 100 RW 4096", "raw: RW, 100, 4096, "),
    "transaction-polling": ("T", f"-i 20 -V -P {_OPERATIONS}", "Stats .* 1 threads, 1 EPs"),
    "transaction-threads": ("T", f"-i 20 -V -t 2 -w 4 {_OPERATIONS}", "Stats .* 2 threads, 4 EPs"),
    "performance-read-polling": ("P", "-i 100 -m p RR 65536 2", "raw: RR, 100, 65536, 2, "),
}


def start(end: End, command: str) -> Process:
    argv = command.split()
    need_tools(argv[0], "ss")
    if not isinstance(end, Rxe):
        return end.start(*argv)
    if argv[0] == "dtestsrq":
        argv += ["-S", "0"]  # With a shared queue it hangs on rxe when it frees an endpoint.
    # Debian's own stack does need a dat.conf.
    provider = f'u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "{end.machine.ipv4} 0" ""'
    entries = "".join(f"{name} {provider}\n" for name in ("ofa-v2-ib0", "ofa-v2-mlx4_0-1u"))
    script = 'export DAT_OVERRIDE=$(mktemp); printf %s "$0" >$DAT_OVERRIDE; exec "$@"'
    return end.start("sh", "-ec", script, entries, *argv)


def check(end: End, process: Process, link: str, proof: str) -> None:
    """The programs can print a failure and still exit with 0."""
    assert re.search(proof, process.stdout, re.DOTALL), str(process)
    # With -c, dtest says this when the other of its two queues has woken it, and waits again.
    output = process.stdout.replace("WARNING: CNO notification: without EVD?", "") + process.stderr
    assert not re.search(r"(?im)^(?!anyverbs).*(\berr|fail|mismatch|warn)", output), str(process)
    if isinstance(end, AnyVerbs):
        assert links_used(process.stderr) == {link}, str(process)


def await_tcp_listener(end: End, server: Process) -> None:
    def listens() -> bool:
        # The guest is shared, so other programs may listen there.
        return '"dtest' in end.start("ss", "-Hltp").check().stdout

    wait_until(lambda: server.status is not None or listens(), 60)
    assert listens(), str(server)


def run_dtest(case: Dtest, server_end: End, client_end: End, link: str) -> None:
    with start(server_end, case.command) as server:
        if case.command.startswith("dtestsrq"):
            await_listener(server_end, server)
        else:  # The others first tell each other their addresses over TCP.
            await_tcp_listener(server_end, server)
        with start(client_end, f"{case.command} -h {server_end.machine.ipv4}") as client:
            await_success(server, client)
    check(server_end, server, link, case.proof)
    check(client_end, client, link, case.proof)


def run_dapltest(name: str, server_end: End, client_end: End, link: str, address: str = "") -> None:
    test, flags, proof = DAPLTESTS[name]
    where = f"-s {address or server_end.machine.ipv4}"
    # Unless it is given a name, the server asks for an empty one.
    with start(server_end, "dapltest -T S -D ofa-v2-ib0") as server:
        await_output(server, "Service Point Ready")
        with start(client_end, f"dapltest -T {test} {where} {flags}") as client:
            await_success(client)
        with start(client_end, f"dapltest -T Q {where}") as quitter:
            await_success(quitter)
        # Debian's DAPL on Linux's own stack now and then crashes once it is told to quit.
        endings = {0, 128 + signal.SIGSEGV} if isinstance(server_end, Rxe) else {0}
        assert server.wait().status in endings, str(server)
    check(client_end, client, link, proof)
    check(server_end, server, link, "Finished")


def rows(cases, *, quick=()):
    return [row(case, quick=case in quick) for case in cases]


@pytest.mark.parametrize("case", rows(PLAIN + VARIANTS, quick=PLAIN))
def test_dtest_on_one_host(here, case):
    run_dtest(case, here, here, "local")


@pytest.mark.parametrize("name", rows(DAPLTESTS, quick=["transaction", "performance"]))
def test_dapltest_on_one_host(here, name):
    run_dapltest(name, here, here, "local")


def test_a_host_with_only_loopback(here):
    here.machine.namespace.ip("link delete eth0")
    run_dapltest("transaction", here, here, "local", address="127.0.0.1")


@pytest.mark.parametrize("case", rows(PLAIN + VARIANTS))
def test_dtest_between_two_hosts(here, there, case):
    run_dtest(case, here, there, "roce")


@pytest.mark.parametrize("name", rows(DAPLTESTS))
def test_dapltest_between_two_hosts(here, there, name):
    run_dapltest(name, here, there, "roce")


@pytest.mark.parametrize("our_role", ["server", "client"])
@pytest.mark.parametrize("case", rows(PLAIN))
def test_dtest_with_rxe(beside_rxe, rxe, case, our_role):
    ends = (beside_rxe, rxe) if our_role == "server" else (rxe, beside_rxe)
    run_dtest(case, *ends, "roce")


@pytest.mark.parametrize("our_role", ["server", "client"])
@pytest.mark.parametrize("name", rows(["transaction", "performance"]))
def test_dapltest_with_rxe(beside_rxe, rxe, name, our_role):
    ends = (beside_rxe, rxe) if our_role == "server" else (rxe, beside_rxe)
    run_dapltest(name, *ends, "roce")


def test_an_endpoint_reads_the_list_of_ports_once(here):
    """DAPL binds each endpoint to a port, and the list is as long as the host has ports bound."""
    count = 20
    traced = f"strace -fe openat {dtestcm(count).command}"
    with start(here, traced) as server:
        # It makes its endpoints before it listens.
        await_tcp_listener(here, server)
    listings = server.stderr.count('/net/unix"') // 2  # One takes two passes.
    assert count <= listings < 2 * count, str(server)
