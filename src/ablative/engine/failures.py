"""Passing a model's own errors and warnings on to the user."""

import logging
import os
import re
from collections.abc import Iterable

from ablative.common.errors import listing
from ablative.data.splits import Split
from ablative.engine.names import altering_parts
from ablative.engine.study import Study
from ablative.engine.variant import DEFAULT, Fit, Variant

NUMBERS = re.compile(r"0x[0-9a-f]+|[\d.e+, -]*\d")  # texts that differ only in these are one
MOST_LOGGED = 20
logger = logging.getLogger("ablative")


class ModelLog:
    """The model's own words, each logged once. Workers only collect them, for their parent."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._process = os.getpid()

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            if len(self.texts) < MOST_LOGGED and (kind := NUMBERS.sub("", text)) not in self.texts:
                self.texts[kind] = text
                if os.getpid() == self._process:
                    logger.warning(text)

    def note(self, fit: Fit) -> None:
        self.add(f"A fit warned: {text}" for text in fit.raw_warnings)
        if fit.raw_failure:
            self.add([f"A variant could not be trained: {fit.raw_failure}"])


def stops_the_run(study: Study, variant: Variant) -> bool:
    """Whether a failure to train the variant is a mistake to mend, and not a finding.

    A model may need a stage, or a value other than the default, and changes that work alone need
    not work together. A value or a replacement that the user chose has to work, and so
    has every run of an experiment.
    """
    if study.is_experiment:
        return True
    if not variant.alters:
        return not variant.stages
    is_chosen = any(own.description != DEFAULT for own in variant.alterations)
    return is_chosen and any(part.variant == variant for part in altering_parts(study))


def failure_message(study: Study, split: Split, variant: Variant, failure: str) -> str:
    who = "The full model, H0,"
    if variant.settings:
        who = f"The model with the settings ({'; '.join(variant.changes)})"
    elif variant.substitutes:
        who = f"The replacement by {' and '.join(sorted(s.label for s in variant.substitutes))}"
    elif variant.columns:
        who = f"The model without {listing(study.names[n] for n in sorted(variant.columns))}"
    message = f"{who} failed on split {split.number + 1} with {failure}"
    advice = study.backend.advice(variant, failure)
    return f"{message}\n{advice}" if advice else message
