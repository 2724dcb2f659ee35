"""Results as the tables of docs/performance.md."""

import re
from collections.abc import Iterator, Sequence

from figures.results import Result, rounded

_HEAD = ("| | AnyVerbs | Beside | Ratio | Goal |", "|---|---|---|---|---|")


def table(results: Sequence[Result], name: str) -> str:
    lines = (line for result in results if result.table == name for line in _lines(result))
    return "\n".join((*_HEAD, *lines))


def fill(page: str, results: Sequence[Result], machine: str) -> str:
    """Replaces what follows `<!-- machine -->` and each `<!-- table NAME -->`."""
    page = re.sub(r"(<!-- machine -->\n\n)(?:.+\n)+", lambda found: f"{found[1]}{machine}\n", page)
    return re.sub(
        r"(<!-- table (\S+) -->\n\n)(?:\|.*\n)+",
        lambda found: f"{found[1]}{table(results, found[2])}\n",
        page,
    )


def _lines(result: Result) -> Iterator[str]:
    title, ours = result.title, f"{rounded(result.figure)} {result.unit}"
    for each in result.comparisons:
        mark = "" if each.is_met else "**"
        goal = "" if each.goal is None else f"{'≤' if result.is_cost else '≥'} {each.goal:g}"
        if each.figure is None:
            cells = [title, f"{mark}{ours}{mark}", "", "", f"{goal} {result.unit}"]
        else:
            reference = re.sub(r"\w+_\w+", r"`\g<0>`", str(each.reference))
            theirs = f"{reference}: {rounded(each.figure)}"
            cells = [title, ours, theirs, f"{mark}{each.ratio:.2f}{mark}", goal]
        yield f"| {' | '.join(cells)} |".replace("  ", " ")
        title = ours = ""
