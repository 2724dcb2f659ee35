"""The rdma_cm suite passes on Linux's own stack, which shows that it asks the truth."""

import re
import shutil

import pytest

from catalog import row
from ends import Family
from rig.process import Process


def check_mostly_passed(suite: Process, share: float = 0.8) -> None:
    ran = re.search(r"(\d+) tests from \d+ test suites ran", suite.stdout)
    passed = re.search(r"\[  PASSED  \] (\d+) tests", suite.stdout)
    assert ran, str(suite)
    assert passed, str(suite)
    # Skipped tests prove nothing, so they must stay the exception.
    assert int(passed[1]) > share * int(ran[1]), str(suite)


@pytest.mark.parametrize("family", [row(family, quick=family is Family.IPV4) for family in Family])
def test_suite_passes_on_rxe(rxe, build, pytestconfig, family):
    address = family.address(rxe.machine)
    suite = rxe.start(
        *(str(build / "bin/anyverbs-rdmacm-tests"), "--address", address, "--gtest_brief=1"),
        *("--skip-listed", str(pytestconfig.rootpath / "tests/rdmacm/rxe-quirks.txt")),
        "--gtest_filter=-Whole*",  # They are of our own extension.
    ).check()
    assert f"Testing {address} on rxe0" in suite.stdout, str(suite)
    check_mostly_passed(suite)


@pytest.mark.parametrize("family", [row(family, quick=family is Family.IPV4) for family in Family])
def test_suite_passes_unprivileged_on_a_network_interface(here, launcher, build, family):
    program = shutil.copy(build / "bin/anyverbs-rdmacm-tests", launcher.parent)
    address = family.address(here.machine)
    suite = here.start(program, "--address", address, "--gtest_brief=1").check()
    assert f"Testing {address} on av_eth0" in suite.stdout, str(suite)
    check_mostly_passed(suite)
