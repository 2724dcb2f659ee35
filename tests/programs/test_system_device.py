"""Cards behind our libraries. In the guest, rxe is to AnyVerbs what a card would be."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

import cm_programs
from catalog import PERFTESTS, Case, row
from cm_programs import RDMA_CLIENT, Program, perftest, rping, ucmatose, udaddy
from ends import AnyVerbs, Family, Rxe
from pair import Pair
from rig.guest import Guest
from rig.process import Process
from test_cm_conformance import check_mostly_passed
from test_pyverbs import PASS_ON_RXE, suite, verdicts  # noqa: F401 (suite is a fixture)

CARD = Guest.DEVICE
SOFT = "av_eth0"  # It has the card's addresses.


@dataclass(frozen=True)
class Chained:
    """Runs programs under `anyverbs run` in the guest, and remembers them."""

    launcher: Path
    machine: Guest
    devices: str = ""
    started: list[Process] = field(default_factory=list)

    def pinned(self, devices: str) -> "Chained":
        return replace(self, devices=devices, started=[])

    def gid_index(self, family: Family) -> int:
        return Rxe(self.machine).gid_index(family)

    def command(self, *argv: str) -> Process:
        settings = ("ANYVERBS_LOG=info", f"ANYVERBS_DEVICES={self.devices}")
        self.started.append(self.machine.start("env", *settings, str(self.launcher), *argv))
        return self.started[-1]

    def start(self, *argv: str) -> Process:
        return self.command("run", "stdbuf", "-oL", *argv)


@pytest.fixture
def guest(launcher: Path, rxe: Rxe) -> Chained:
    return Chained(launcher, rxe.machine)


def events(process: Process, event: str) -> Counter[str]:
    """How many of them came on each device."""
    return Counter(
        re.findall(rf"(?m)RDMA_CM_EVENT_{event}, status 0: .*, on (\S+)$", process.stderr)
    )


def test_cards_come_first_unless_the_setting_says_otherwise(guest: Chained) -> None:
    def listed(devices: str) -> list[tuple[str, str]]:
        shown = json.loads(guest.pinned(devices).command("devices", "--json").check().stdout)
        return [(device["name"], device["kind"]) for device in shown]

    assert listed("") == [(CARD, "card"), (SOFT, "soft"), ("av_eth1", "soft"), ("av_lo", "soft")]
    assert listed(" AV_LO , Card") == [("av_lo", "soft"), (CARD, "card")]
    assert re.findall(r"rxe0|av_eth0", guest.start("ibv_devices").check().stdout) == [CARD, SOFT]


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        row(CARD, CARD, quick=True),
        row(SOFT, SOFT, quick=True),
        row("", CARD, quick=False),
        row("soft,card", SOFT, quick=False),
        row("av_lo,system,soft", CARD, quick=False),
    ],
)
def test_100_of_100_connections_use_the_chosen_device(
    guest: Chained, devices: str, expected: str
) -> None:
    end = guest.pinned(devices)
    cm_programs.run(ucmatose("-c 100 -C 1"), end, end, guest.machine.ipv4, "local")
    for process in end.started:
        assert events(process, "ESTABLISHED") == {expected: 100}, str(process)
        # The engine's own word, which is not librdmacm's.
        assert process.stderr.count("over shared memory") == 100 * (expected == SOFT), str(process)


def test_one_channel_and_one_listener_serve_both_kinds(guest: Chained) -> None:
    with guest.start("ucmatose", "-c", "2") as server:
        cm_programs.await_listener(guest, server)
        with (
            guest.start("ucmatose", "-s", guest.machine.ipv4) as by_card,
            guest.start("ucmatose", "-s", "127.0.0.1") as by_soft,
        ):
            cm_programs.await_success(server, by_card, by_soft)
    assert events(server, "ESTABLISHED") == {CARD: 1, "av_lo": 1}, str(server)
    assert "data transfers complete" in server.stdout, str(server)


@pytest.mark.parametrize(
    ("ours", "theirs"), [row(SOFT, CARD, quick=True), row(f"{CARD},av_lo", SOFT, quick=False)]
)
def test_a_listener_refuses_what_comes_by_a_device_left_out(
    guest: Chained, ours: str, theirs: str
) -> None:
    address = guest.machine.ipv4
    with guest.pinned(ours).start("rping", "-s", "-C", "1") as server:
        cm_programs.await_listener(guest, server)
        refused = guest.pinned(theirs).start("rping", "-c", "-C", "1", "-a", address).wait()
        assert "RDMA_CM_EVENT_REJECTED" in refused.stderr, str(refused)
        with guest.pinned(ours).start("rping", "-c", "-C", "1", "-a", address) as client:
            cm_programs.await_success(server, client)
    assert events(server, "CONNECT_REQUEST") == {ours.split(",")[0]: 1}, str(server)


@pytest.fixture
def second_card(rxe: Rxe) -> Iterator[str]:
    """Its address, which is that of the guest's other interface."""
    rxe.start("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "eth1").check()
    (interface,) = json.loads(rxe.start("ip", "-j", "address", "show", "eth1").check().stdout)
    yield interface["addr_info"][0]["local"]
    rxe.start("rdma", "link", "delete", "rxe1").check()


@pytest.mark.full
def test_a_listener_refuses_what_comes_by_a_card_left_out(guest: Chained, second_card: str) -> None:
    with guest.pinned("rxe1").start("rping", "-s", "-C", "1") as server:
        cm_programs.await_listener(guest, server)
        refused = guest.start("rping", "-c", "-C", "1", "-a", guest.machine.ipv4).wait()
        assert "RDMA_CM_EVENT_REJECTED" in refused.stderr, str(refused)
        with guest.start("rping", "-c", "-C", "1", "-a", second_card) as client:
            cm_programs.await_success(server, client)
    assert f"a request on {CARD} was refused" in server.stderr, str(server)
    assert events(server, "CONNECT_REQUEST") == {"rxe1": 1}, str(server)


def test_an_address_that_nothing_serves_is_named_with_those_available(guest: Chained) -> None:
    client = guest.pinned(CARD).start("rping", "-c", "-a", "127.0.0.1").wait()
    assert client.status != 0, str(client)
    assert f"address 127.0.0.1; available: rxe0 ({guest.machine.ipv4}, " in client.stderr
    assert "av_lo" not in client.stderr, str(client)


@pytest.mark.parametrize(
    ("program", "family"),
    [
        row(rping(), Family.IPV4, quick=True),
        row(rping(), Family.IPV6, quick=False),
        *(
            row(program, Family.IPV4, quick=False)
            for program in (
                *(rping("-q"), ucmatose("-m"), ucmatose("-t 32 -a 14"), udaddy(), RDMA_CLIENT),
                cm_programs.cmtime(20),
            )
        ),
    ],
)
def test_rdmacm_program_on_the_card(guest: Chained, program: Program, family: Family) -> None:
    cm_programs.run(program, guest, guest, family.address(guest.machine), "none")
    server, client = guest.started
    assert set(events(server, "CONNECT_REQUEST")) == {CARD}, str(server)
    assert set(events(client, "ESTABLISHED") + events(client, "CONNECT_RESPONSE")) == {CARD}


# perftest gives up if its clock wavers, as it does when two of them share the emulated guest.
@pytest.mark.parametrize(
    ("program", "role"),
    [
        row(program, role, quick=(program.name, role) == ("ib_write_bw-R-s1024", "server"))
        for program in (rping(), perftest("ib_write_bw", "-s 1024"), perftest("ib_send_lat"))
        for role in ("server", "client")
    ],
)
def test_from_the_card_to_another_host(
    guest: Chained, beside_rxe: AnyVerbs, program: Program, role: str
) -> None:
    server, client = (guest, beside_rxe) if role == "server" else (beside_rxe, guest)
    cm_programs.run(program, server, client, server.machine.ipv4, "roce")
    (ours,) = guest.started
    assert set(events(ours, "CONNECT_REQUEST" if role == "server" else "ESTABLISHED")) == {CARD}


@pytest.mark.full
def test_mckey_on_the_card(guest: Chained) -> None:
    mckey = ("mckey", "-m", "239.1.2.3", "-b", guest.machine.ipv4, "-C", "5")
    with guest.start(*mckey) as receiver:
        cm_programs.await_output(receiver, "receiving data transfers")
        with guest.start(*mckey, "-s") as sender:
            cm_programs.await_success(receiver, sender)
    assert "data transfers complete" in receiver.stdout, str(receiver)
    assert events(receiver, "MULTICAST_JOIN") == {CARD: 1}, str(receiver)


@pytest.mark.parametrize("name", [row(name, quick=name == "ib_read_bw") for name in PERFTESTS])
def test_perftest_takes_the_card_by_default(
    guest: Chained, beside_rxe: AnyVerbs, name: str
) -> None:
    with Pair(Case(name).plus("-n 20"), guest, beside_rxe, family=Family.IPV4) as pair:
        pair.connect()
        pair.finish()
    assert re.search(rf"Device\s*: {CARD}\b", pair.server.stdout), str(pair)


# pyverbs' rdmacm tests look for an address through a folder that cards have and rxe lacks.
WITH_A_CARDS_FOLDER = """
real=$(realpath /sys/class/infiniband/rxe0)
mount -t tmpfs none /sys/class/infiniband
mkdir -p /sys/class/infiniband/rxe0/device/net/eth0
ln -s "$real"/* /sys/class/infiniband/rxe0
exec "$@"
"""


@pytest.mark.full
def test_pyverbs_passes_what_it_passes_without_us(launcher: Path, rxe: Rxe, suite: Path) -> None:  # noqa: F811
    with rxe.machine.start(
        *("unshare", "--mount", "sh", "-ec", WITH_A_CARDS_FOLDER, "sh", str(launcher), "run"),
        *("/usr/bin/python3", "-B", str(suite), "--dev", CARD, "--gid", "1", "-v"),
    ) as run:
        run.wait(1800)
    assert PASS_ON_RXE - verdicts(run.stderr)["ok"] == set(), str(run)


@pytest.fixture(scope="module")
def checker(launcher: Path, build: Path) -> Path:
    """The launcher, with the suites beside it."""
    for program in ("anyverbs-conformance", "anyverbs-rdmacm-tests"):
        shutil.copy(build / "bin" / program, launcher.parent)
    return launcher


@pytest.mark.parametrize(
    ("name", "folder", "family"),
    [
        row("rdmacm", "rdmacm", Family.IPV4, quick=True),
        row("rdmacm", "rdmacm", Family.IPV6, quick=False),
        row("verbs", "conformance", Family.IPV4, quick=False),
    ],
)
def test_check_passes_on_the_card(
    checker: Path, rxe: Rxe, name: str, folder: str, family: Family
) -> None:
    quirks = Path(__file__).resolve().parents[1] / folder / "rxe-quirks.txt"
    done = rxe.machine.start(
        *(str(checker), "check", "--device", CARD, "--only", name, f"--skip-{name}", str(quirks)),
        *(("--gid-index", str(rxe.gid_index(family))) if family is Family.IPV6 else ()),
    ).check(900)
    assert done.stdout.endswith(f"{CARD}: {name} passed\n"), str(done)
    if name == "rdmacm":
        assert f"Testing {family.address(rxe.machine)} on {CARD}" in done.stdout, str(done)
    check_mostly_passed(done, 0.8 if name == "rdmacm" else 0.75)


@pytest.mark.full
def test_we_add_no_instruction_to_a_post_or_a_poll(guest: Chained, build: Path) -> None:
    command = (str(build / "bin/card-instructions"), CARD, str(Guest.GID_INDEX_IPV4))
    alone = guest.machine.start(*command).check().stdout
    counts = [int(count) for count in re.findall(r"(?m) (\d+)$", alone)]
    assert len(counts) == 4, alone
    assert min(counts) > 10, alone
    assert guest.command("run", *command).check().stdout == alone
