"""All that the engine and the analyses ask of a kind of model."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Protocol

from ablative.common.arrays import Array
from ablative.data.splits import Split
from ablative.engine.promises import Terms
from ablative.engine.store import Store
from ablative.engine.variant import Fit, Variant


class Trainer(Protocol):
    """Trains variants on one split, and keeps the work that they share."""

    def train(self, variant: Variant, *, plain: bool) -> Fit:
        """`plain` rules out shortcuts. The model's own error is a failed fit, or a FitError."""

    def train_many(self, gone: Array) -> Fit:
        """Drop each row of flags' columns, all by one shortcut; a failed fit if none can.

        Its predictions are test rows by the truth's columns by drops.
        """

    def forget(self) -> None:
        """Free the shared work."""


class Backend(Protocol):
    """One study's model."""

    name: str  # for people
    thawed: list[str]  # the paths of parts that came frozen, and are retrained all the same
    derives_columns: bool  # so that dropping a feature may take a stage with it
    has_shortcuts: bool
    shortcuts_off: list[str]  # why shortcuts that suit the model cannot run here
    has_cheap_drops: bool  # dropping a column is likely to cost next to nothing beside a fit
    is_linear: bool  # so that preparing a split takes longer than many drops of columns on it
    gives_only_labels: bool  # a classifier with no probabilities or margins to rank rows by
    is_seeded: bool
    runs_users_code: bool  # which may start threads, or import a library in its first fit

    def trainer(self, split: Split, store: Store | None) -> Trainer:
        """Through `store`, it may share parts of H0 with other processes."""

    def surroundings(self) -> AbstractContextManager[None]:
        """The process's state that fits run under. It is put back afterwards."""

    def prepare_process(self) -> None:
        """Leave this process as loading the model left the one that made the study."""

    def parameters(self) -> dict[str, str]:
        """By path, what H0 is made of and set to, in words that are the same in every process."""

    def settings(self) -> object:
        """Plain data about all that its fits depend on beside the model and the table's cells."""

    def terms(self, shortcuts: Iterable[str]) -> Terms:
        """How a fit that took these shortcuts must compare with a refit."""

    def advice(self, variant: Variant, failure: str) -> str:
        """What the user might do about an error of the model, if anything is known."""

    def stages_gone(self, variant: Variant) -> list[str]:
        """The stages that the variant lacks, by request or because their input is gone."""

    def inputs_changed(self, variant: Variant) -> Variant:
        """The features and stages that the variant does without or replaces."""

    def deliver(self, variant: Variant, like: Fit) -> object:
        """The variant fitted on all trainable rows, with its parts removed as in the fit `like`."""
