"""The optional analyses. The workflow's rules, the result files and `verify` follow from this."""

import pkgutil
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import JsonValue

    from ablative.analyses.protocol import Analysis


@dataclass(frozen=True)
class Entry:
    """What is known of an analysis without importing it, which the Snakefile cannot afford."""

    name: str  # of its module, its rule, its section and its plot
    key: str  # the config key that turns it on, or several with spaces between
    table: str | None = None  # the CSV file of its `steps`
    document: str | None = None  # the JSON file of its other fields; else a key in summary.json
    extra_files: tuple[str, ...] = ()
    has_plot: bool = True
    more_plots: tuple[str, ...] = ()  # each with a section of its own
    after_drops: bool = False  # what it fits depends on the results of the single drops
    after_advice: bool = False  # it reads the recommendation, and so plays no part in it

    @property
    def files(self) -> list[str]:
        return [*filter(None, [self.table, self.document]), *self.extra_files]

    @property
    def plots(self) -> list[str]:
        return [self.name, *self.more_plots] if self.has_plot else []

    def is_on(self, config: "JsonValue") -> bool:
        """`config` is a validated config as JSON."""
        paths = (key.split(".") for key in self.key.split())
        return any(reduce(lambda keys, key: keys[key], path, config) for path in paths)

    def load(self) -> "type[Analysis]":
        name = self.name.title().replace("_", "")
        kind: type[Analysis] = pkgutil.resolve_name(f"ablative.analyses.{self.name}:{name}")
        return kind


SIMPLIFIED_MODEL, SIMPLIFIED_CONFIG = "simplified/model.joblib", "simplified/config.yaml"
SIMPLIFIED_FILES = "simplified/path.csv", "simplified/summary.json"
PROXY_PREDICTIONS = "predictions/proxies.zip"
ANALYSES = (
    Entry("simplify", "simplify", *SIMPLIFIED_FILES, (SIMPLIFIED_MODEL, SIMPLIFIED_CONFIG)),
    Entry("ladder", "ablate.ladder", "ladder.csv", after_drops=True),
    Entry("sources", "ablate.sources", "sources.csv"),
    Entry("sizes", "ablate.sizes", "sizes.csv"),
    Entry("compression", "compress", document="compression.json", has_plot=False),
    Entry(
        "shares",
        "ablate.shares",
        "shares.csv",
        "shares.json",
        more_plots=("build_up",),
        after_drops=True,
    ),
    Entry("pairs", "ablate.pairs", "pairs.csv", has_plot=False, after_drops=True),
    Entry("segments", "segments protected", "segments.csv", after_advice=True),
    Entry(
        "proxies",
        "protected",
        "proxies.csv",
        extra_files=(PROXY_PREDICTIONS,),
        has_plot=False,
        after_advice=True,
    ),
)
