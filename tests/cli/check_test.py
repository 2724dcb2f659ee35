"""`anyverbs check`, on Linux and under Wine. A filter keeps each suite to a few of its tests."""

import shutil
import subprocess
import unittest

from cli.harness import CLI, Case, Word

ON_WINDOWS = CLI.suffix == ".exe"
OF_VERBS = "Datagrams.LongerThanThePortMtuIsALengthError"
OF_RDMACM = "Connection.RequestBringsANewIdThatKnowsBothEnds"
X64, X86 = b"PE\0\0\x64\x86", b"PE\0\0\x4c\x01"  # A program's header, with its processor.
ON_LOOPBACK = (CLI, "check", "--device", "av_lo")


class Check(Case):
    def check(self, *options: Word, **variables: Word) -> subprocess.CompletedProcess[str]:
        return self.start(
            CLI, "check", *options, GTEST_FILTER=f"{OF_VERBS}:{OF_RDMACM}", **variables
        )

    def test_it_runs_both_suites_on_the_device(self) -> None:
        done = self.check("--device", "AV_LO")
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        assert "Testing av_lo, GID index 0" in done.stdout
        assert "Testing 127.0.0.1 on av_lo" in done.stdout
        assert done.stdout.count("[  PASSED  ] 1 test") == 2
        assert done.stdout.splitlines()[-1] == "av_lo: verbs passed, rdmacm passed"

    def test_running_no_test_is_no_pass(self) -> None:
        done = self.start(CLI, "check", "--device", "av_lo", GTEST_FILTER="Misspelt.*")
        assert done.returncode != 0
        assert done.stderr.count("no test matches the filter Misspelt.*") == 2

    def test_a_list_with_bare_carriage_returns_is_refused(self) -> None:
        (self.folder / "list.txt").write_bytes(f"# Mine\r{OF_RDMACM}\r  Known.\r".encode())
        done = self.check("--device", "av_lo", "--only", "rdmacm", "--skip-rdmacm", "list.txt")
        assert done.returncode != 0
        assert "lines must end with LF or CRLF" in done.stderr

    def test_one_suite_at_another_gid_with_a_list_of_skips(self) -> None:
        as_notepad_saves_it = f"{OF_RDMACM} \r\n\r\n  It is known.\r\n".encode("utf-8-sig")
        (self.folder / "my list.txt").write_bytes(as_notepad_saves_it)
        options = ("--only", "RDMACM", "--gid-index", "4", "--skip-rdmacm", "my list.txt")
        done = self.check("--device", "av_lo", *options)
        assert "Testing ::1 on av_lo" in done.stdout
        assert "[  SKIPPED ] 1 test" in done.stdout
        assert done.stdout.splitlines()[-1] == "av_lo: rdmacm passed"

    def test_a_suite_that_fails_fails_the_command_but_not_the_other(self) -> None:
        done = self.check("--device", "av_lo", "--skip-verbs", "missing.txt")
        assert done.returncode == 1
        assert "missing.txt: cannot be read" in done.stderr
        assert done.stdout.splitlines()[-1] == "av_lo: verbs FAILED to finish (2), rdmacm passed"

    def test_mistakes(self) -> None:
        self.assert_fails(2, "--device or --provider is required", CLI, "check")
        self.assert_fails(2, "--only", *ON_LOOPBACK, "--only", "both")
        self.assert_fails(1, 'named "mlx9_9"; available: ', CLI, "check", "--device", "mlx9_9")
        self.assert_fails(1, "no GID at index 200", *ON_LOOPBACK, "--gid-index", "200")
        done = self.check("--device", "av_lo", "--only", "rdmacm", "--address", "192.0.2.99")
        assert "192.0.2.99 is not an address of this host" in done.stderr
        self.assert_fails(1, "in ANYVERBS_DEVICES", *ON_LOOPBACK, ANYVERBS_DEVICES="netdirect")


@unittest.skipUnless(ON_WINDOWS, "providers are for Windows")
class OnWindows(Case):
    def test_a_provider_is_checked_less_what_networkdirect_lacks(self) -> None:
        tests = f"Ordering.*:{OF_VERBS}:{OF_RDMACM}"
        done = self.start(CLI, "check", "--provider", "anyverbs-nd.dll", GTEST_FILTER=tests)
        assert done.stdout.splitlines()[-1] == "nd0: verbs passed, rdmacm passed", done.stdout
        assert "Testing nd0, GID" in done.stdout
        assert "Testing 127.0.0.1 on nd0" in done.stdout
        assert "is refused, as it must be" in done.stdout

    def test_settings_that_were_left_in_the_window_do_not_fail_a_provider(self) -> None:
        done = self.start(
            *(CLI, "check", "--provider", "anyverbs-nd.dll", "--only", "verbs"),
            GTEST_FILTER="*Immediate*",
            ANYVERBS_DEVICES="soft",
            ANYVERBS_ND_IMMEDIATE="1",
        )
        assert done.stdout.splitlines()[-1:] == ["nd0: verbs passed"], done.stdout + done.stderr
        assert "is refused, as it must be" in done.stdout

    def test_a_provider_that_cannot_be_loaded(self) -> None:
        self.assert_fails(1, "missing.dll gives no", CLI, "check", "--provider", "missing.dll")
        (self.folder / "other.dll").write_bytes(CLI.read_bytes().replace(X64, X86, 1))
        self.assert_fails(1, "not a 64-bit DLL", CLI, "check", "--provider", "./other.dll")


@unittest.skipIf(ON_WINDOWS, "these are about the command for Linux")
class OnLinux(Case):
    def test_there_are_no_providers(self) -> None:
        self.assert_fails(1, "are for Windows", CLI, "check", "--provider", "mine.dll")

    def test_it_says_where_the_suites_come_from(self) -> None:
        alone = shutil.copy(CLI, self.folder)
        self.assert_fails(1, "--preset test --target anyverbs-check", alone, *ON_LOOPBACK[1:])

    def test_an_address_of_another_device_is_refused(self) -> None:
        script = (
            "ip link set lo up; ip link add first type veth peer name second;"
            "ip address add 10.1.0.1/24 dev first; ip link set first up; ip link set second up;"
            f"'{CLI}' check --device av_first --only rdmacm --address 127.0.0.1"
        )
        done = self.start(*self.in_namespaces(["-n"], script))
        assert done.returncode == 1
        assert "127.0.0.1 goes to av_lo, not to av_first" in done.stderr
