"""A switch that is always congested, and says so by ECN."""

from typing import Self

from rig.network import ROCE_PORT, Network


class CongestionMarks:
    """While entered, marks every tenth RoCEv2 packet, even one that did not ask for marks."""

    def __init__(self, network: Network) -> None:
        self._switch = network.switch

    def __enter__(self) -> Self:
        rule = f"add rule bridge marks cable udp dport {ROCE_PORT} numgen inc mod 10 == 0"
        self._switch.run(
            "nft",
            "add table bridge marks;"
            "add chain bridge marks cable { type filter hook forward priority 0; };"
            # `ip6 ecn set ce` writes one byte at an odd offset, which some kernels ignore.
            f"{rule} ip ecn set ce; {rule} ether type ip6 @nh,0,16 set @nh,0,16 | 0x30",
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._switch.run("nft", "delete table bridge marks")
