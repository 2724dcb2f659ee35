"""Marks from a real switch draw CNPs, which slow us down and do not upset rxe."""

import pytest

from catalog import Case, row
from ends import AnyVerbs, Family
from needs import need_tools
from pair import run_pair
from rig.marks import CongestionMarks
from rig.network import Host


@pytest.mark.parametrize("family", [row(Family.IPV4, quick=True), row(Family.IPV6, quick=False)])
def test_marks_draw_cnps(launcher, network, family):
    need_tools("nft")
    server, client = (AnyVerbs(launcher, Host(network, offload=False)) for _ in range(2))
    with CongestionMarks(network):
        pair = run_pair(Case("ib_write_bw").plus("-n 50"), server, client, "roce", family)
    assert pair.total("congestion_marks") >= pair.total("cnps_sent") > 0, str(pair)
    assert pair.total("cnps_received") > 0, str(pair)


def test_rxe_ignores_them(beside_rxe, rxe):
    need_tools("nft")
    with CongestionMarks(rxe.machine.network):
        case = Case("ibv_rc_pingpong").plus("-n 50 -c")
        pair = run_pair(case, beside_rxe, rxe, "roce", Family.IPV4)
    assert pair.total("cnps_sent") > 0, str(pair)
    assert pair.total("cnps_received") == 0, str(pair)
