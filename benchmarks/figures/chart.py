"""The README's chart: every row that is measured beside UCX, as a pair of bars."""

from collections.abc import Iterator, Sequence
from html import escape

from figures.results import Result, rounded

_HEADINGS = {
    "one-host": "perftest on one host, beside UCX over shared memory",
    "direct": "The direct build of anyverbs perf, on one host",
    "two-hosts": "perftest as RoCEv2 over veth, beside UCX over TCP",
}
_OURS, _THEIRS = "#1769aa", "#b0b7bf"
_WIDTH, _MARGIN, _BARS_AT, _LONGEST_BAR = 720, 16, 250, 310
_BAR, _ROW, _HEADING = 15, 42, 32


def svg(results: Sequence[Result]) -> str:
    shapes: list[str] = []
    y = 0
    for table, heading in _HEADINGS.items():
        y += _HEADING
        shapes.append(_text(_MARGIN, y - 10, heading, 'font-weight="bold"'))
        for result in (each for each in results if each.table == table):
            for each in result.comparisons:
                if each.figure is not None and str(each.reference).startswith("UCX"):
                    shapes += _row(y, result, each.figure)
                    y += _ROW
    size = f'width="{_WIDTH}" height="{y + 4}"'
    return "\n".join(
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
            'font-size="13" fill="#1f2328">',
            "<title>AnyVerbs beside UCX</title>",
            f'<rect {size} rx="6" fill="white"/>',  # Readable on a dark page too.
            *shapes,
            "</svg>\n",
        )
    )


def _row(y: int, result: Result, theirs: float) -> Iterator[str]:
    better = "shorter is better" if result.is_cost else "longer is better"
    yield _text(_MARGIN, y + 12, result.title)
    yield _text(_MARGIN, y + 27, better, 'font-size="11" fill="#59636e"')
    bars = (("AnyVerbs", result.figure, _OURS), ("UCX", theirs, _THEIRS))
    for index, (name, figure, colour) in enumerate(bars):
        top = y + index * (_BAR + 1)
        length = round(_LONGEST_BAR * figure / max(result.figure, theirs))
        yield f'<rect x="{_BARS_AT}" y="{top}" width="{length}" height="{_BAR}" fill="{colour}"/>'
        label = f"{rounded(figure)} {result.unit}, {name}"
        yield _text(_BARS_AT + length + 6, top + 12, label, 'font-size="12"')


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}"{style and " "}{style}>{escape(words)}</text>'
