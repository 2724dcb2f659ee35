"""report.py record|publish FOLDER

record keeps the results that arrive on standard input, beside those of other rows from earlier
runs, and exits with 1 if one misses its goal. publish puts them all into docs/.
"""

import sys
from pathlib import Path

from figures import chart, machine, markdown
from figures.places import Lab
from figures.results import Result, rounded
from figures.rows import tables

_DOCS = Path(__file__).resolve().parents[2] / "docs"


def summary(result: Result) -> str:
    parts = [f"{result.name}: {rounded(result.figure)} {result.unit}"]
    for each in result.comparisons:
        words = []
        if each.figure is not None:
            words.append(f"{each.ratio:.2f} of {each.reference}, {rounded(each.figure)}")
        if each.goal is not None:
            words.append(f"(goal {each.goal:g}{'' if each.is_met else ', MISSED'})")
        parts.append(" ".join(words))
    return "; ".join(parts)


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "figures.jsonl"
        self._names = [row.name for rows in tables(Lab(folder)).values() for row in rows]
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        self._by_name = {result.name: result for result in map(Result.from_json, lines)}

    @property
    def results(self) -> list[Result]:
        kept = (self._by_name.get(name) for name in self._names)
        return [result for result in kept if result and result.rounds]

    @property
    def missing(self) -> set[str]:
        return set(self._names) - {result.name for result in self.results}

    def add(self, result: Result) -> None:
        self._by_name[result.name] = result
        results = self.results
        self._file.write_text("".join(f"{each.to_json()}\n" for each in results))
        names = dict.fromkeys(each.table for each in results)
        sections = (f"## {name}\n\n{markdown.table(results, name)}\n" for name in names)
        (self._folder / "figures.md").write_text("\n".join(sections))
        (self._folder / "figures.svg").write_text(chart.svg(results))


def record(store: Store) -> int:
    status = 0
    for result in map(Result.from_json, sys.stdin):
        store.add(result)
        print(summary(result) if result.rounds else f"{result.name}: no figure", flush=True)
        if not result.rounds or not all(each.is_met for each in result.comparisons):
            status = 1
    return status


def publish(store: Store) -> int:
    if store.missing:
        sys.exit(f"Measure these first: scripts/bench {' '.join(sorted(store.missing))}")
    page = _DOCS / "performance.md"
    page.write_text(markdown.fill(page.read_text(), store.results, machine.description()))
    (_DOCS / "performance.svg").write_text(chart.svg(store.results))
    return 0


if __name__ == "__main__":
    sys.exit({"record": record, "publish": publish}[sys.argv[1]](Store(Path(sys.argv[2]))))
