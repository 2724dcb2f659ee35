"""Server and client on one host meet in shared memory, whoever and wherever they are."""

from dataclasses import replace

import pytest

from catalog import PINGPONGS, PROGRAMS, Case, each_program, each_variant, row
from ends import SOMEBODY_ELSE
from pair import run_pair

WITHOUT_GID = [
    row(Case(program).plus(flags), quick=not flags) for program in PINGPONGS for flags in ("", "-e")
]


def run_locally(case, server, client):
    pair = run_pair(case, server, client, "local")
    # The kernel's word as well as ours, and the only evidence for UD, whose QPs have no link.
    # A UD QP opens port 4791, which takes some probes; over UDP there would be two sends a round.
    allowed = case.iterations // 2 if case.is_datagram else 0
    assert server.machine.udp_sends <= allowed, str(pair)
    return pair


@pytest.mark.parametrize("case", each_program(quick=PROGRAMS) + each_variant() + WITHOUT_GID)
def test_program(here, case):
    pair = run_locally(case, here, here)
    assert pair.total("mapped_operations") == 0, str(pair)


@pytest.mark.parametrize(
    "case", each_program(quick=["ib_write_lat", "ib_read_bw", "ib_atomic_bw"]) + each_variant()
)
def test_zero_copy(here, case):
    end = replace(here, options=("--zero-copy",))
    # A thousand of these can be over before the peer's thread has handed over its memory.
    is_brief = "atomic" in case.program or case == Case("ib_read_lat")
    pair = run_locally(case.plus("-n 200000") if is_brief else case, end, end)
    assert (pair.total("mapped_operations") > 0) == case.is_one_sided, str(pair)


@pytest.mark.parametrize("case", each_program(quick=["ib_write_bw"]))
def test_without_kernel_copy(here, case):
    end = replace(here, settings=(*here.settings, "ANYVERBS_KERNEL_COPY=0"))
    pair = run_locally(case, end, end)
    assert pair.total("kernel_copies") == 0, str(pair)


@pytest.mark.parametrize("options", [(), ("--zero-copy",)], ids=["plain", "zero-copy"])
@pytest.mark.parametrize("case", each_program(quick=["ib_read_bw"]))
def test_different_users_get_the_ring_alone(here, case, options):
    server = replace(here, options=options)
    pair = run_locally(case, server, replace(server, user=SOMEBODY_ELSE))
    assert pair.total("mapped_operations") == pair.total("kernel_copies") == 0, str(pair)


@pytest.mark.parametrize("options", [(), ("--zero-copy",)], ids=["plain", "zero-copy"])
@pytest.mark.parametrize("case", each_program(quick=["ib_read_bw"]))
def test_separate_pid_and_mount_namespaces(here, case, options):
    end = replace(here, contained=True, options=options)
    pair = run_locally(case, end, end)
    # Neither end can name the other, so a copy by pid would have reached the wrong process.
    assert pair.total("kernel_copies") == 0, str(pair)


@pytest.mark.parametrize("case", each_program(quick=["ibv_ud_pingpong", "ib_write_bw"]))
def test_link_udp_forces_the_wire(here, case):
    end = replace(here, settings=(*here.settings, "ANYVERBS_LINK=udp"))
    pair = run_pair(case, end, end, "roce")
    # Bandwidth tests put many messages in one send.
    assert here.machine.udp_sends >= (1 if case.is_bandwidth else case.iterations), str(pair)
