"""anyverbs.sys and the example driver, under Wine, serve Windows programs and Linux on rxe."""

import contextlib
import re

import pytest

from catalog import row
from cm_programs import await_listener, await_output, await_success
from ends import AnyVerbsOnWindows, Family
from needs import need_tools
from rig.loss import Loss
from rig.process import wait_until
from rig.windows import Windows

PORT = "7471"
ROUNDS = 12  # Over 1500 packets, so that 1% loss hardly ever spares them all.
BLOCKS_PER_ROUND = 16
FOR_EVER = 100_000_000
PINGS = 10


class Kernel:
    """The drivers of one Windows machine."""

    def __init__(self, end):
        self.end = end
        self.machine = end.machine

    @contextlib.contextmanager
    def driver(self, name, **parameters):
        image = self.end.folder / f"{name}.sys"
        self.machine.start_driver(image, parameters)
        try:
            yield
        finally:
            print(self.machine.debug_output)
        self.machine.stop_driver(image)
        assert "Unhandled" not in self.machine.debug_output

    def start_relay(self):
        relay = self.end.start("anyverbs", "relay")
        await_output(relay, "relay: ready")
        return relay

    @contextlib.contextmanager
    def serving(self, **parameters):
        """Gives the relay, which must end of itself when the drivers stop."""
        with contextlib.ExitStack() as running:
            with self.driver("anyverbs"), self.driver("block_server", **parameters):
                relay = running.enter_context(self.start_relay())
                yield relay
            assert "the driver has gone" in relay.check().stdout, str(relay)


@pytest.fixture
def kernel(windows):
    return Kernel(windows)


@pytest.fixture(scope="module")
def kernel_beside_rxe(windows_programs, rxe):
    """A machine of its own, so that a failure here leaves no driver in others' way."""
    with contextlib.closing(Windows(rxe.machine.network, administrator=True)) as machine:
        yield Kernel(AnyVerbsOnWindows(windows_programs, machine))


@pytest.fixture
def verify_blocks(examples):
    def verify(client_end, address, rounds=ROUNDS):
        with examples.start(client_end, "block_client", address, PORT, str(rounds)) as client:
            await_success(client)
        assert f"verified {rounds * BLOCKS_PER_ROUND} blocks" in client.stdout, str(client)
        return client

    return verify


@contextlib.contextmanager
def losing(network, percent):
    with Loss(network, percent) as loss:
        yield
        assert (loss.dropped > 0) == (percent > 0)


def start_endless_client(end, address):
    client = end.start("block_client", address, PORT, str(FOR_EVER))
    assert wait_until(lambda: "EVENT_ESTABLISHED" in client.stderr, 60), str(client)
    return client


def test_a_program_shares_the_machine_and_the_port(kernel, there, examples):
    with kernel.serving(Port=7500) as relay:
        assert "the driver listens on port 7500" in relay.stderr, str(relay)
        examples.pingpong(kernel.end, there)
        with kernel.end.start("block_client", kernel.machine.ipv4, "7500", "2") as client:
            await_success(client)
        assert "verified 32 blocks" in client.stdout, str(client)


def test_a_windows_client_with_and_without_loss(kernel, other_windows, network, verify_blocks):
    with kernel.serving():
        for percent in (0, 1):
            with losing(network, percent):
                verify_blocks(other_windows, kernel.machine.ipv4)


@pytest.mark.parametrize(
    ("client", "family"),
    [
        row("there", Family.IPV4, quick=False),
        row("there", Family.IPV6, quick=False),
        row("other_windows", Family.IPV6, quick=False),
        row("windows", Family.IPV6, quick=False),
    ],
)
def test_other_clients(request, kernel, verify_blocks, client, family):
    with kernel.serving(Address="::" if family is Family.IPV6 else "0.0.0.0"):
        verify_blocks(request.getfixturevalue(client), family.address(kernel.machine))


def test_a_client_on_rxe_with_and_without_loss(kernel_beside_rxe, rxe, verify_blocks):
    with kernel_beside_rxe.serving():
        for percent in (0, 1):
            with losing(rxe.machine.network, percent):
                client = verify_blocks(rxe, kernel_beside_rxe.machine.ipv4)
            assert "RDMA_CM_EVENT_" not in client.stderr, f"our librdmacm was used:\n{client}"


def test_the_driver_calls_rping(kernel_beside_rxe, rxe):
    need_tools("rping")
    machine, address = kernel_beside_rxe.machine, rxe.machine.ipv4
    with rxe.start("rping", "-s", "-v", "-a", address, "-p", "7174") as server:
        await_listener(rxe, server)
        with kernel_beside_rxe.serving(PeerAddress=address, PeerRounds=PINGS):
            await_success(server)
            verified = f"verified {PINGS} pings"
            assert wait_until(lambda: verified in machine.debug_output, 60), str(server)
    rounds = re.findall(r"ping data: rdma-ping-(\d+): ", server.stdout)
    assert rounds == [str(number) for number in range(PINGS)], str(server)


def test_malformed_requests_are_refused(kernel):
    """The numbers are Win32's errors."""
    with kernel.driver("anyverbs"):
        lines = kernel.end.start("bad_relay").check().stdout.splitlines()
    assert dict(line.split(": ") for line in lines) == {
        "open": "0",
        "second relay": "32",
        "packet before hello": "22",
        "hello": "0",
        "unknown code": "1",
        "cut packet": "87",
        "bad MTU": "87",
        "small fetch": "122",
        "cancelled fetch": "995",
        "packet": "0",
    }


def test_stopping_with_a_live_connection_leaves_nothing_hanging(kernel, verify_blocks):
    with contextlib.ExitStack() as running:
        with kernel.serving():
            client = running.enter_context(start_endless_client(kernel.end, kernel.machine.ipv4))
        assert client.wait().status == 1, str(client)
    with kernel.serving():
        verify_blocks(kernel.end, kernel.machine.ipv4, rounds=1)


@pytest.mark.full
def test_a_killed_relay_can_be_replaced(kernel, there, verify_blocks):
    def may_be_opened():
        return "\nhello: 0" in kernel.end.start("bad_relay").wait().stdout

    with kernel.driver("anyverbs"), kernel.driver("block_server"):
        for _ in range(2):
            with kernel.start_relay():
                verify_blocks(there, kernel.machine.ipv4, rounds=1)
                second = kernel.end.start("anyverbs", "relay").wait()
                assert "another relay" in second.stderr, str(second)
            assert wait_until(may_be_opened, 60)
