"""`anyverbs relay` where it has no driver to serve."""

from cli.harness import CLI, Case


class NoDriver(Case):
    def test_it_says_why_it_cannot_run(self) -> None:
        reason = "is not loaded" if str(CLI).endswith(".exe") else "only on Windows"
        self.assert_fails(1, reason, CLI, "relay")
        self.assert_fails(2, "now", CLI, "relay", "now")
