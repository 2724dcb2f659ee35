"""`anyverbs run --faults` and `--capture`, round `anyverbs perf`, which checks every byte."""

import json
import re
import stat
import unittest
from collections import Counter

from cli.harness import CLI, Case, Word

ON_WINDOWS = CLI.suffix == ".exe"
LINKS = ("auto", "udp")


class Disturbed(Case):
    def serve(self, link: str, *options: str) -> str:
        """Starts a server that has no faults, and returns its address."""
        server = self.background(
            CLI, "run", *options, CLI, "perf", "--server", "--port", "0", ANYVERBS_LINK=link
        )
        return f"127.0.0.1:{self.await_match(server, r'port ([0-9]+)')}"

    def client(self, options: str, server: str, test: str) -> list[Word]:
        return [CLI, "run", *options.split(), CLI, "perf", server, "--check", *test.split()]


class Faults(Disturbed):
    def test_reliable_traffic_survives_them_all(self) -> None:
        faults = "--faults loss=3%,reorder=3%,duplicate=3%,seed=7"
        for link in LINKS:
            test = "-o send,write,read,fetch-add -m bandwidth -s 20k -n 100"
            command = self.client(faults, self.serve(link), test)
            done = self.start(*command, ANYVERBS_LINK=link, ANYVERBS_LOG="info")
            assert done.returncode == 0, done.stderr
            assert "faults are on: loss=3%,reorder=3%,duplicate=3%,seed=7" in done.stderr
            assert re.search(r"packets_resent=[1-9]", done.stderr), done.stderr
            assert re.search(r"packets_duplicate=[1-9]", done.stderr), done.stderr

    def test_a_seed_chooses_which_datagrams_are_lost(self) -> None:
        server = self.serve("auto")

        def lost(seed: int) -> int:
            test = "-o ud -m bandwidth -s 64 -n 1000 --json"
            done = self.start(*self.client(f"--faults=loss=10%,seed={seed}", server, test))
            assert done.returncode == 0, done.stderr
            return int(json.loads(done.stdout)["results"][0]["receivers"][0]["lost"])

        first, again, other = lost(1), lost(1), lost(2)
        assert 60 < first < 140
        assert first == again != other

    def test_a_delay_holds_back_both_directions(self) -> None:
        test = "-o read -m latency -n 5 --json"
        done = self.start(*self.client("--faults delay=5ms", self.serve("auto"), test))
        assert json.loads(done.stdout)["results"][0]["latency_us"]["min"] >= 10_000

    def test_connection_requests_are_lost_too(self) -> None:
        for link in LINKS:
            server = self.serve(link, "--capture", link)
            command = self.client("--faults loss=100%", server, "--timeout 300ms")
            assert self.start(*command, ANYVERBS_LINK=link).returncode == 1
            assert (self.folder / link).stat().st_size < 100, "the server has captured a packet"

    def test_a_cut_connection_fails(self) -> None:
        test = "-o write -m bandwidth -s 64 -n 1000 --timeout 1s"
        done = self.start(*self.client("--faults cut=100", self.serve("auto"), test))
        assert done.returncode == 1
        assert "is cut after 100 messages" in done.stderr

    def test_a_mistake_is_named_before_the_program_starts(self) -> None:
        self.assert_fails(2, "a percentage", CLI, "run", "--faults", "loss=0.01", CLI, "devices")
        twice = ("--faults", "loss=1%", "--faults", "Loss=2%")
        self.assert_fails(2, "given twice", CLI, "run", *twice, CLI, "devices")
        self.assert_fails(2, "PROGRAM", CLI, "run", "--faults", "loss=1%")


class Capture(Disturbed):
    def decoded(self, name: str, field: str) -> Counter[str]:
        # Wireshark's guess at RPC fails on packets that are repeated.
        read = ("tshark", "--disable-protocol=rpcordma", "-r", name)
        done = self.start(*read, "-T", "fields", "-e", field, "-Y", "!_ws.malformed")
        assert done.returncode == 0, done.stderr
        return Counter(done.stdout.split())

    def test_wireshark_reads_both_links_and_later_runs_are_added(self) -> None:
        for runs, link in enumerate(LINKS, start=1):
            test = "-o fetch-add -m latency -n 20"
            command = self.client("--capture é.pcapng", self.serve(link), test)
            done = self.start(*command, ANYVERBS_LINK=link)
            assert done.returncode == 0, done.stderr
            assert ("adding to the earlier capture" in done.stderr) == (runs > 1)
            opcodes = self.decoded("é.pcapng", "infiniband.bth.opcode")
            assert min(opcodes["20"], opcodes["18"]) >= 20 * runs, opcodes  # There and back.
            # Each run's own REQ and RTU, and the server's REP.
            messages = self.decoded("é.pcapng", "infiniband.mad.attributeid")
            assert min(messages[name] for name in ("0x0010", "0x0013", "0x0014")) >= runs, messages

    @unittest.skipIf(ON_WINDOWS, "Windows has no modes")
    def test_only_its_owner_can_read_it(self) -> None:
        self.output(CLI, "run", "--capture", "keys.pcapng", CLI, "devices")
        assert stat.S_IMODE((self.folder / "keys.pcapng").stat().st_mode) == 0o600

    def test_another_file_is_left_alone(self) -> None:
        notes = self.folder / "notes.txt"
        notes.write_text("precious")
        command = (CLI, "run", "--capture", "notes.txt", CLI, "devices")
        self.assert_fails(125, "something other than a capture", *command)
        assert notes.read_text() == "precious"
        self.assert_fails(125, "No such file", CLI, "run", "--capture=no/such", CLI, "devices")

    def test_a_frame_that_a_kill_has_torn_hides_no_later_ones(self) -> None:
        command = self.client("--capture torn", self.serve("auto"), "-o read -m latency -n 20")
        assert self.start(*command).returncode == 0
        before = self.decoded("torn", "infiniband.bth.opcode")["12"]
        torn = self.folder / "torn"
        torn.write_bytes(torn.read_bytes()[:-30])
        assert self.start(*command).returncode == 0
        assert self.decoded("torn", "infiniband.bth.opcode")["12"] >= before + 20
