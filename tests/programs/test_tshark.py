"""Wireshark's dissector reads our packets as the operations that the program asked for."""

import pytest

import reports
from catalog import Case, row
from ends import AnyVerbs, Family
from needs import need_tools
from pair import run_pair
from rig.capture import capture, decode
from rig.network import Host

ACK = 17

# The BTH opcodes on the wire, by their numbers in the InfiniBand specification.
OPCODES = {
    Case("ibv_rc_pingpong").plus("-s 3501"): {0, 1, 2, ACK},
    Case("ibv_uc_pingpong").plus("-s 3501"): {32, 33, 34},
    Case("ibv_ud_pingpong"): {100},
    Case("ib_send_lat").plus("-s 255"): {4, ACK},
    Case("ib_write_bw").plus("-s 3501"): {6, 7, 8, ACK},
    Case("ib_write_lat"): {10, ACK},
    Case("ib_read_bw").plus("-s 3501"): {12, 13, 14, 15},
    Case("ib_read_lat"): {12, 16},
    Case("ib_atomic_lat"): {20, 18},
    Case("ib_atomic_bw").plus("-A CMP_AND_SWAP"): {19, 18},
}
QUICK = [("ibv_rc_pingpong", Family.IPV4), ("ib_read_bw", Family.IPV6)]

OPCODE = "infiniband.bth.opcode"
QP = "infiniband.bth.destqp"
PARTITION = "infiniband.bth.p_key"
LENGTH = "infiniband.reth.dmalen"
MALFORMED = "_ws.malformed"


def check_decoded(case, server, client, family, file):
    with capture(server.machine, client.machine, file):
        pair = run_pair(case.plus("-n 10"), server, client, "roce", family)
    layer = "ip" if family is Family.IPV4 else "ipv6"
    packets = decode(file, layer, (OPCODE, QP, PARTITION, LENGTH, MALFORMED))

    def seen(field):
        return {int(packet[field], 0) for packet in packets if packet[field]}

    assert [packet for packet in packets if packet[MALFORMED] or not packet[OPCODE]] == []
    assert seen(OPCODE) == OPCODES[case]
    assert seen(QP) == reports.remote_qp_numbers(pair.server.stdout + pair.client.stdout)
    assert seen(PARTITION) == {0xFFFF}
    assert seen(LENGTH) == (set(case.sizes) if case.is_one_sided and not case.is_atomic else set())


@pytest.mark.parametrize(
    ("case", "family"),
    [row(case, ip, quick=(case.program, ip) in QUICK) for case in OPCODES for ip in Family],
)
def test_decodes(launcher, network, tmp_path, case, family):
    need_tools("dumpcap", "tshark")
    server, client = (AnyVerbs(launcher, Host(network, offload=False)) for _ in range(2))
    check_decoded(case, server, client, family, tmp_path / "roce.pcap")


def test_decodes_packets_that_are_repeated(launcher, network, tmp_path):
    need_tools("dumpcap", "tshark")
    server, client = (
        AnyVerbs(launcher, Host(network, offload=False), options=("--faults", "duplicate=30%"))
        for _ in range(2)
    )
    case = Case("ibv_rc_pingpong").plus("-s 3501")
    check_decoded(case, server, client, Family.IPV4, tmp_path / "roce.pcap")
