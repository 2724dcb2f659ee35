"""What scripts/bench runs: measures each row of docs/performance.md, and writes the tables."""
