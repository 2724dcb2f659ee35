"""A row's rounds, and what follows from them."""

import json
from dataclasses import asdict, dataclass
from statistics import median
from typing import Self

# In every other unit, more is better.
COSTS = ("µs", "ms", "KiB", "%", "instructions")


@dataclass(frozen=True)
class Comparison:
    """`ratio` is the median of each round's ratio. Without a `reference`, it is our own figure."""

    reference: str | None
    figure: float | None
    ratio: float
    goal: float | None
    is_met: bool


@dataclass(frozen=True)
class Result:
    name: str
    table: str
    title: str
    unit: str
    # By reference, or by "" for a goal that has none.
    goals: dict[str, float | None]
    # Each holds our figure, and then the references' in order.
    rounds: list[list[float]]

    @classmethod
    def from_json(cls, line: str) -> Self:
        return cls(**json.loads(line))

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @property
    def is_cost(self) -> bool:
        return self.unit in COSTS

    @property
    def figure(self) -> float:
        return median(each[0] for each in self.rounds)

    @property
    def comparisons(self) -> list[Comparison]:
        return [self._compare(column, *goal) for column, goal in enumerate(self.goals.items(), 1)]

    def _compare(self, column: int, reference: str, goal: float | None) -> Comparison:
        theirs, ratio = None, self.figure
        if reference:
            theirs = median(each[column] for each in self.rounds)
            ratio = median(each[0] / each[column] for each in self.rounds)
        is_met = goal is None or (ratio <= goal if self.is_cost else ratio >= goal)
        return Comparison(reference or None, theirs, ratio, goal, is_met)


def rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:#.3g}".removesuffix(".")
