"""What an optional analysis provides. `runtime/registry.py` lists them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import Plan
from ablative.analyses.workload import Pace, Workload, share_of, workload_of
from ablative.config.schema import Config
from ablative.engine.engine import Engine, Work
from ablative.engine.study import Study
from ablative.records.report import Report
from ablative.report.blocks import Answer, Section
from ablative.results.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """A subclass is the record of what one analysis found, and knows how to find and show it.

    Its field `steps` becomes a CSV file with these COLUMNS, and its other fields JSON.
    """

    COLUMNS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def check(cls, study: Study) -> None:
        """Raise InputError, before any fit, if it cannot be done for this study."""

    @classmethod
    def forecast(cls, study: Study, plan: Plan) -> list[str]:
        """Sentences for `ablative check`."""
        return []

    @classmethod
    def works(cls, study: Study, plan: Plan) -> list[Work]:
        """The fits that are known beforehand, which the workflow spreads over its jobs."""
        return []

    @classmethod
    def workload(cls, engine: Engine, plan: Plan, pace: Pace) -> Workload:
        """Override this and `fit_batch` where the fits depend on each other's results."""
        return workload_of(engine, cls.works(engine.study, plan), pace.refit)

    @classmethod
    def fit_batch(cls, engine: Engine, plan: Plan, batch: int, count: int) -> None:
        engine.compute(share_of(cls.works(engine.study, plan), batch, count))

    @classmethod
    def run(cls, table: Contributions, plan: Plan) -> Self:
        """Score each model as a `Series` on `table.board`, which keeps its predictions."""
        raise NotImplementedError

    def recomputed(self, stored: Predictions) -> Self:
        """This record with its numbers worked out again from the stored predictions."""
        raise NotImplementedError

    def section(self, report: Report) -> Section:
        """Its first paragraph says what it asks and how to read it, and concludes nothing."""
        raise NotImplementedError

    def more_sections(self, report: Report) -> dict[str, Section]:
        """By name. One that is named like one of `more_plots` shows that plot."""
        return {}

    def more_plots(self, report: Report) -> "dict[str, Callable[[], Figure]]":
        return {}

    def plot(self, report: Report) -> "Figure":
        """Needed if its entry in the registry has a plot."""
        raise NotImplementedError

    def answers(self, report: Report) -> list[Answer]:
        """Its lines on the report's first screen."""
        return []

    def extra_texts(self, config: Config) -> dict[str, str]:
        """Further files by name, for a study that has a config."""
        return {}
