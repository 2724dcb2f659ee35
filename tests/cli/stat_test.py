"""`anyverbs stat`, watching `anyverbs perf`; and what `anyverbs doctor` does on any host."""

import json
import os
import signal
import unittest
from typing import Any

from cli.harness import CLI, Case
from rig.process import Process, wait_until

ON_WINDOWS = CLI.suffix == ".exe"
STREAM = ("perf", "-o", "send", "-m", "bandwidth", "-s", "1k", "--rate", "2000", "-t", "100s")


class Stat(Case):
    def report(self, *words: str) -> Any:
        return json.loads(self.output(CLI, "stat", "--json", "--interval", "200ms", *words))

    def stream(self, **variables: str) -> tuple[Process, dict[str, Any], dict[str, Any]]:
        """Also returns what is said of the sender and of its busy queue pair."""
        client = self.background(CLI, *STREAM, **variables)
        found = []

        def is_busy() -> bool:
            for process in self.report()["processes"]:
                for qp in process.get("queue_pairs", []):
                    if (
                        qp["per_second"]["bytes_sent"] > 10_000
                        and qp["counters"]["bytes_sent"] > 1e6
                    ):
                        found.append((client, process, qp))
            return bool(found)

        assert wait_until(is_busy, 60), str(client)
        return found[0]

    def test_rates_link_and_route(self) -> None:
        _, process, qp = self.stream()
        assert process["program"].startswith("anyverbs")
        assert (qp["type"], qp["state"], qp["link"], qp["route"]) == ("RC", "RTS", "local", "ring")
        assert qp["peer_address"] == "127.0.0.1"
        rates = qp["per_second"]
        assert round(rates["bytes_sent"] / rates["messages_sent"]) == 1024
        assert (qp["drops"], qp["last_error"]) == ([], None)

        lines = self.output(CLI, "stat", "-i", "10ms", "-n", "2", str(process["pid"])).splitlines()
        rows = [line.split()[:7] for line in lines]
        expected = [hex(qp["qp"]), "RC", "RTS", "local", "ring", "127.0.0.1", hex(qp["peer_qp"])]
        assert rows.count(expected) == 2, lines

    def test_losses_show_as_repeats_and_as_drops_with_their_reason(self) -> None:
        _, process, qp = self.stream(ANYVERBS_FAULTS="loss=5%", ANYVERBS_LINK="udp")
        assert process["faults"] == "loss=5%,seed=1"
        assert process["counters"]["faults_lost"] > 0
        assert (qp["link"], qp["route"]) == ("roce", "udp")
        assert qp["counters"]["packets_resent"] > 0
        (peer,) = (
            each
            for other in self.report()["processes"]
            for each in other["queue_pairs"]
            if each["qp"] == qp["peer_qp"]
        )
        assert sum(each["count"] for each in peer["drops"]) == peer["counters"]["packets_dropped"]
        assert "PSN" in peer["drops"][0]["reason"]

    @unittest.skipIf(ON_WINDOWS, "Wine's process ids are not this system's")
    def test_a_stopped_process_is_named(self) -> None:
        client, _, _ = self.stream()
        os.kill(client.pid, signal.SIGSTOP)
        assert "is it stopped?" in self.report(str(client.pid))["processes"][0]["error"]

    def test_mistakes(self) -> None:
        self.assert_fails(1, "process 4000000 is not yours, has ended", CLI, "stat", "04000000")
        self.assert_fails(2, "--interval", CLI, "stat", "--interval", "soon")
        self.assert_fails(2, "firefox is no process id", CLI, "stat", "firefox")


class Doctor(Case):
    def test_this_host_can_be_its_own_peer(self) -> None:
        done = self.start(CLI, "doctor", " localhost ")
        assert done.returncode in (0, 3), done.stdout + done.stderr
        assert "4096 at both ends" in done.stdout

    def test_a_mistyped_setting_is_a_finding(self) -> None:
        done = self.start(CLI, "doctor", ANYVERBS_PROT="1")
        assert (done.returncode, done.stdout.split()[:2]) == (1, ["FAIL", "settings"])

    def test_so_is_one_that_leaves_programs_no_device(self) -> None:
        for name in ("ANYVERBS_DEVICES", "ANYVERBS_CAPTURE"):
            done = self.start(CLI, "doctor", **{name: "no/such"})
            assert (done.returncode, done.stdout.split()[:2]) == (1, ["FAIL", "settings"])
        assert "FAIL" not in self.start(CLI, "doctor", ANYVERBS_DEVICES="av_lo").stdout

    def test_mistakes(self) -> None:
        self.assert_fails(2, "give only the host", CLI, "doctor", "localhost:4791")
        self.assert_fails(2, "excludes", CLI, "doctor", "--listen", "localhost")
