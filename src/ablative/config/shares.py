"""The keys of `ablate.shares`."""

from typing import Literal

from ablative.config.section import Section


class SharesSpec(Section):
    players: Literal["features", "groups"] = "features"
    """With `groups`, each of `ablate.groups` plays as one, beside the features that are in none."""
