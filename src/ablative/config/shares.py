"""The keys of `ablate.shares`."""

from typing import Literal

from pydantic import Field

from ablative.config.section import Names, Section

MOST_SUBSETS = 1 << 20


class SharesSpec(Section):
    players: Literal["features", "groups"] = "features"
    """With `groups`, each of `ablate.groups` plays as one, beside the features that are in none."""
    stages: bool | Names = True
    """Which stages, members and settings share among themselves, in a table of their own. The rest
    stay in every model. True: all that the study removes one at a time."""
    budget: int | None = Field(default=None, ge=2, le=MOST_SUBSETS)
    """The most subsets to train for each table. Shares are exact if all subsets fit in it, and
    sampled if not. Unless given: 4,096 for the features of a least-squares model and otherwise
    512, but at least 18 for each part. See [Shares](shares.md)."""
