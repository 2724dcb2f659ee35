"""What `anyverbs run` shows in /sys/class/infiniband, infiniband_verbs and /dev/infiniband."""

import ipaddress
import json
import os
import shlex
import sys
import unittest
from pathlib import Path

from cli.chain_test import MOCK
from cli.harness import CLI, Case, Word

CLASS = "/sys/class/infiniband"
LO = f"{CLASS}/av_lo"
CALLS = Path(__file__).with_name("sysfs_calls.c")
ADD_ETH7 = """
ip link add eth7 address 02:11:22:33:44:55 type veth peer name far
ip link set eth7 addrgenmode none; ip link set far addrgenmode none
ip link set eth7 up; ip link set far up
ip address add 198.18.0.7/24 dev eth7
"""


class Isolated(Case):
    def script(self, script: str, *, before: str = "", **variables: Word) -> list[str]:
        """The lines that a script prints under `anyverbs run`, where the only interface is lo."""
        (self.folder / "script").write_text(script)
        outer = f"ip link set lo up\n{before}\nexec '{CLI}' run bash -e script"
        return self.output(*self.in_namespaces(["-n", "-m"], outer), **variables).splitlines()


class Programs(Isolated):
    def test_ls_and_cat(self) -> None:
        printed = self.script(f"""
            ls {CLASS} | tail -1; ls {LO}/device/net/; ls -l /dev/infiniband | tail -1 | cut -c1
            cat {LO}/ports/1/state {CLASS}_verbs/av_lo/ibdev; ls -laR {LO} >/dev/null""")
        assert printed == ["av_lo", "lo", "c", "4: ACTIVE", "av_lo"]

    def test_the_shells_own_commands(self) -> None:
        printed = self.script(f"""
            echo {CLASS}/av_*/ports/*/pkeys/*; read -r type <{LO}/node_type; echo "$type"
            test -d {LO} -a -r {LO}/node_guid -a ! -w {LO}/node_guid -a -c /dev/infiniband/av_lo""")
        assert printed == [f"{LO}/ports/1/pkeys/0", "1: CA"]

    def test_programs_that_walk_by_descriptor(self) -> None:
        printed = self.script(f"""
            find {CLASS} -path '*av_lo*' -name numa_node; grep -rs LinkUp {LO} || true
            cp -r {LO}/device copy; cat copy/net/lo/ifindex; chmod -R u+w copy""")
        assert printed == [f"{LO}/device/numa_node", f"{LO}/ports/1/phys_state:5: LinkUp", "1"]

    def test_python(self) -> None:
        (self.folder / "walk.py").write_text(f"""
import glob, os, pathlib
print(*os.listdir('{LO}/device/net'), *glob.glob('{CLASS}/av_*/fw*'))
print(pathlib.Path('{LO}/ports/1/../1/link_layer').resolve(strict=True).read_text(), end='')
print(*(files for _, _, files, _ in os.fwalk('{LO}/ports/1/pkeys')))
""")
        printed = self.script(f"{sys.executable} walk.py")
        assert printed == [f"lo {LO}/fw_ver", "Ethernet", "['0']"]

    def test_every_call_of_the_c_library(self) -> None:
        for options in (
            "",
            "-O2 -D_FORTIFY_SOURCE=2",
            "-O2 -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64",
        ):
            self.build("calls", CALLS.read_text(), "-w", *options.split())
            assert self.script("./calls") == ["done"]

    @unittest.skipUnless(os.geteuid() == 0, "only root can become another user")
    def test_needs_no_privilege_no_place_to_write_and_no_proc(self) -> None:
        copy = self.copy_of_anyverbs("shared")
        printed = self.script(f"""
            for place in /var/tmp /run /dev/shm; do mount -t tmpfs -o ro none $place; done
            mount --bind -o ro /tmp /tmp
            exec '{copy}' run sh -ec 'mount -t tmpfs none /proc
                setpriv --reuid=65534 --regid=65534 --clear-groups find {LO} -name lid'""")
        assert printed == [f"{LO}/ports/1/lid"]


class Facts(Isolated):
    def test_are_those_of_the_api(self) -> None:
        lines = self.script(
            f"grep -rs . {CLASS}/av_* >files || true; '{CLI}' devices --json", before=ADD_ETH7
        )
        files = dict(
            line.split(":", 1) for line in (self.folder / "files").read_text().splitlines()
        )
        devices = [device for device in json.loads("".join(lines)) if device["kind"] == "soft"]
        assert [device["name"] for device in devices] == ["av_eth7", "av_lo"]
        for device in devices:
            assert files[f"{CLASS}/{device['name']}/node_guid"] == device["guid"]
            port = f"{CLASS}/{device['name']}/ports/1"
            gids = {gid["index"]: gid["address"] for gid in device["ports"][0]["gids"]}
            for index in range(16):
                gid = ipaddress.IPv6Address(files[f"{port}/gids/{index}"])
                assert str(gid.ipv4_mapped or gid) == gids.get(index, "::")
                kind = files.get(f"{port}/gid_attrs/types/{index}")
                interface = files.get(f"{port}/gid_attrs/ndevs/{index}")
                used = ("RoCE v2", device["name"].removeprefix("av_"))
                assert (kind, interface) == (used if index in gids else (None, None))

    def test_follow_interfaces_and_addresses_within_one_process(self) -> None:
        printed = self.script(f"""
            show() {{ echo {CLASS}/av_* /dev/infiniband/av_*; }}
            gid() {{ read -r gid <{CLASS}/av_eth7/ports/1/gids/4; echo "$gid"; }}
            show; {ADD_ETH7} show
            gid; ip address add fd00::7/64 dev eth7 nodad; gid
            ip link delete eth7; show; test ! -e {CLASS}/av_eth7/node_guid""")
        alone = f"{LO} /dev/infiniband/av_lo"
        assert printed == [
            alone,
            f"{CLASS}/av_eth7 {LO} /dev/infiniband/av_eth7 /dev/infiniband/av_lo",
            "0000:0000:0000:0000:0000:0000:0000:0000",
            "fd00:0000:0000:0000:0000:0000:0000:0007",
            alone,
        ]

    def test_a_child_sees_its_own_network_namespace(self) -> None:
        printed = self.script(
            f"""
            unshare -n sh -c 'echo {CLASS}/av_*; ip link set lo up; echo {CLASS}/av_*'
            echo {CLASS}/av_*""",
            before=ADD_ETH7,
        )
        assert printed == [f"{CLASS}/av_*", LO, f"{CLASS}/av_eth7 {LO}"]


class BesideTheSystem(Isolated):
    # A card, as far as its files go: an entry that is a link, as the kernel's are.
    CARD = f"""
        mount -t tmpfs none /sys/class; mkdir -p {CLASS} {CLASS}_verbs/uverbs0 /sys/class/pci/card0
        ln -s ../pci/card0 {CLASS}/card0; echo real >/sys/class/pci/card0/fw_ver
        echo sibling >/sys/class/pci/other; echo 6 >{CLASS}_verbs/abi_version
        echo card0 >{CLASS}_verbs/uverbs0/ibdev; echo 231:192 >{CLASS}_verbs/uverbs0/dev"""

    def test_a_cards_entries_stay_as_they_are(self) -> None:
        printed = self.script(
            f"""
            echo {CLASS}/* {CLASS}_verbs/*; find {CLASS} -type l; readlink {CLASS}/card0
            cat {CLASS}/card0/fw_ver {CLASS}/card0/../other {LO}/../card0/fw_ver
            cd {CLASS}; cat card0/fw_ver""",
            before=self.CARD,
        )
        verbs = " ".join(f"{CLASS}_verbs/{name}" for name in ("abi_version", "av_lo", "uverbs0"))
        assert printed == [
            *(f"{LO} {CLASS}/card0 {verbs}", f"{CLASS}/card0", "../pci/card0"),
            *("real", "sibling", "real", "real"),
        ]

    def test_the_systems_libibverbs_may_look_while_it_lists(self) -> None:
        # It holds a lock as it finds that the card has no node in /dev/infiniband.
        assert "av_lo" in self.script("ibv_devices", before=self.CARD)[-1]

    def test_a_card_is_never_opened_or_given_an_entry(self) -> None:
        source = MOCK.replace("puts(", "(") + 'void ibv_open_device(void) { puts("opened"); }'
        options = ["-w", "-shared", "-fPIC", "-Wl,-soname,libibverbs.so.1"]
        mock = self.build("private/libibverbs.so.1", source, *options)
        printed = self.script(
            f"ls {CLASS}; cat {LO}/node_type; test ! -e {CLASS}/mock0",
            before=f"mount -t tmpfs none /sys/class; export LD_LIBRARY_PATH={mock.parent}",
        )
        assert printed == ["av_lo", "1: CA"]

    def test_other_paths_cost_no_system_call(self) -> None:
        (self.folder / "tree/infiniband").mkdir(parents=True)
        (self.folder / "tree/infiniband/file").write_text("text")
        walk = (
            f"ls -lR tree /sys/class/mem /dev/null; find {self.folder}/tree -readable; cat tree/*/*"
        )

        def calls(setting: str) -> list[str]:
            """Those that each program makes once its libraries have been loaded."""
            found = []
            for program in walk.split(";"):
                traced = f"strace -qq -e trace=!mmap,munmap,brk -o log {program}"
                self.output(CLI, "run", "sh", "-c", traced, ANYVERBS_SYSFS=setting)
                log = (self.folder / "log").read_text()
                found += [line.split("(")[0] for line in log[log.index("\nprlimit") :].splitlines()]
            return found

        assert calls("1") == calls("0")

    def test_can_be_switched_off_even_inside_a_run(self) -> None:
        printed = self.script(
            f"ANYVERBS_SYSFS=0 '{CLI}' run sh -c 'echo {CLASS}/av_*; ibv_devices'"
        )
        assert printed[0] == f"{CLASS}/av_*"
        assert "av_lo" in printed[-1]


class DatConf(Isolated):
    """The file that gives DAPL's adapters their names."""

    def adapters(self, systems_file: str, *, before: str = ADD_ETH7) -> dict[str, str]:
        """Each adapter's device and port, in order, on a machine with that /etc/dat.conf."""
        (self.folder / "dat.conf").write_text(systems_file)
        before += "\nmount -t tmpfs none /etc; cp dat.conf /etc"
        lines = [shlex.split(line) for line in self.script('cat "$DAT_OVERRIDE"', before=before)]
        assert len({fields[0] for fields in lines}) == len(lines)
        return {fields[0]: fields[6] for fields in lines}

    @staticmethod
    def entry(name: str, adapter: str) -> str:
        return f'{name} u2.0 nonthreadsafe default libdaplofa.so.2 dapl.2.0 "{adapter}" ""\n'

    def test_names_each_device_and_gives_the_usual_names_to_the_first(self) -> None:
        first = "198.18.0.7 0"
        assert self.adapters("") == {
            "av_eth7": first,
            "av_lo": "127.0.0.2 0",
            "ofa-v2-ib0": first,
            "ofa-v2-mlx4_0-1": first,
            "ofa-v2-mlx4_0-1u": first,
        }

    def test_replaces_a_stock_entry_only_if_its_device_is_missing(self) -> None:
        stock = self.entry("ofa-v2-ib0", "ib0 0")
        assert self.adapters(stock)["ofa-v2-ib0"] == "198.18.0.7 0"
        with_ib0 = "ip link add ib0 type veth peer name far"
        assert self.adapters(stock, before=with_ib0)["ofa-v2-ib0"] == "ib0 0"

    def test_keeps_what_the_administrator_wrote(self) -> None:
        adapters = self.adapters(self.entry("ofa-v2-ib0", "bond0 0") + self.entry("mine", "eth7 0"))
        assert (adapters["ofa-v2-ib0"], adapters["mine"]) == ("bond0 0", "eth7 0")

    def test_a_file_of_the_users_own_stays_in_force(self) -> None:
        for shown in ("0", "1"):
            own = {"DAT_OVERRIDE": "/my/dat.conf", "ANYVERBS_SYSFS": shown}
            assert self.script("printenv DAT_OVERRIDE", before="", **own) == ["/my/dat.conf"]

    def test_is_not_named_when_it_cannot_be_shown(self) -> None:
        show = "sh -c 'echo ${DAT_OVERRIDE-unset}'"
        assert self.script(show, ANYVERBS_SYSFS="0") == ["unset"]
        assert self.script(f"ANYVERBS_SYSFS=0 '{CLI}' run {show}") == ["unset"]
