"""What a report says of an experiment, beside what it says of every study."""

from dataclasses import dataclass

AcrossValue = str | bool | int | float
MOST_SEEDS = 1_000


@dataclass(frozen=True, kw_only=True)
class Experiment:
    seeds: list[int]
    examples: int | None  # that the deciding metric scores; None if each run gave one number
    scores: list[float]  # H0's, on each seed
    across: dict[str, AcrossValue]  # the values that this report is about, by their columns

    @property
    def label(self) -> str:
        """Such as "dataset=wine". It is empty without `across`."""
        return ", ".join(f"{key}={value}" for key, value in self.across.items())
