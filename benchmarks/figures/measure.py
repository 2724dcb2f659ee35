"""Measures rows, as root, and prints each one's rounds as a line of JSON."""

import argparse
import sys
from pathlib import Path

from figures.places import Lab
from figures.results import Result
from figures.rows import tables
from rig.process import RigError


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("prefixes", metavar="ROW-PREFIX", nargs="*", default=[""])
    parser.add_argument("--publish", action="store_true", help="then write the figures into docs/")
    options = parser.parse_intermixed_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    status = 0
    with Lab(options.build) as lab:
        rows = [(table, row) for table, rows in tables(lab).items() for row in rows]
        names = [row.name for _, row in rows]
        for prefix in options.prefixes:
            if not any(name.startswith(prefix) for name in names):
                parser.error(f"no row starts with {prefix!r}. The rows: {' '.join(names)}")
        for table, row in rows:
            if not row.name.startswith(tuple(options.prefixes)):
                continue
            count = max(1, round(options.rounds * row.effort))
            try:
                rounds = [row.run_round() for _ in range(count)]
            except RigError as error:
                print(f"{row.name}: {error}", file=sys.stderr)
                rounds, status = [], 1
            print(Result(row.name, table, row.title, row.unit, row.goals, rounds).to_json())
            sys.stdout.flush()
    return status


if __name__ == "__main__":
    sys.exit(main())
