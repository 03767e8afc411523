"""Holding shortcuts against real refits, and keeping count."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ablative.data.splits import Split
from ablative.engine.scheduling import Work
from ablative.engine.store import record_key
from ablative.engine.study import Study
from ablative.engine.variant import H0, STEPWISE, Fit, Variant
from ablative.records.report import ShortcutCheck

# The budget for refits is the larger of these.
SHARE_OF_TIME, FEWEST_REFITS = 0.1, 2
Run = tuple[Split, Variant]
Stored = Callable[[Split, Variant, bool], Fit]  # the flag asks for a plain refit


class ShortcutMismatch(Exception):
    """A shortcut disagreed with a real refit. Its argument lists the shortcuts involved."""


@dataclass
class _Tally:
    """Variants, by their keys."""

    used: set[bytes] = field(default_factory=set)
    refitted: set[bytes] = field(default_factory=set)
    uncertified: set[bytes] = field(default_factory=set)


class ShortcutChecker:
    def __init__(self, study: Study, cleared: frozenset[str] = frozenset()) -> None:
        self._truth, self._backend, self._seed = study.truth, study.backend, study.options.seed
        self.cleared = cleared  # shortcuts that have agreed with a refit
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._errors: dict[str, set[bytes]] = defaultdict(set)
        self._shortcut_seconds, self._refits_chosen = 0.0, 0

    def __getstate__(self) -> dict[str, object]:
        """Without the counts, which are large and of no use to another process."""
        return vars(self) | {"_tallies": defaultdict(_Tally), "_errors": defaultdict(set)}

    def choose(
        self, works: Sequence[Work], stored: Callable[[Split, Variant], Fit], refit_seconds: float
    ) -> list[Run]:
        """What to refit: the largest delta, a use of each new shortcut, and a seeded sample.

        A plain work is a refit that is paid for already, and is used where it is all that a check
        needs. The other works all hold the same variants.
        Reading every prediction twice is dear, so the first split gives the deltas and times.
        """
        paid = [(work.split, v) for work in works if work.plain for v in work.variants if v]
        works = [work for work in works if not work.plain]
        split, baseline = works[0].split, stored(works[0].split, H0)
        baseline_loss = self._loss(split, baseline)
        deltas: dict[Variant, float] = {}  # in shuffled order
        examples: dict[frozenset[str], Variant] = {}
        for variant in sorted(works[0].variants, key=self._lot):
            fit = stored(split, variant)
            if fit.shortcuts and not fit.certified:  # a certificate is that fit's share of checking
                self._shortcut_seconds += fit.seconds * len(works)
            if fit.shortcuts and variant:
                deltas[variant] = abs(self._loss(split, fit) - baseline_loss)
                examples.setdefault(self._vouched_for(fit), variant)
        if not deltas:
            return []
        affordable = int(SHARE_OF_TIME * self._shortcut_seconds / refit_seconds)
        budget = max(FEWEST_REFITS, affordable) - self._refits_chosen

        def refit_splits(run: Run) -> list[Split]:
            return self._backend.terms(stored(*run).shortcuts).refit_splits(run[0])

        chosen = [run for run in paid if stored(*run).shortcuts and refit_splits(run) == [run[0]]]
        largest = split, max(deltas, key=deltas.__getitem__)
        if len(chosen) < budget and largest not in chosen:
            chosen.append(largest)
        covered = self.cleared.union(*(self._vouched_for(stored(*run)) for run in chosen))
        for names, variant in examples.items():
            if not names <= covered:
                chosen.append((split, variant))
                covered |= names
        # Another variant tells more than another split does, so each is drawn at most once.
        spent = sum(len(refit_splits(run)) for run in chosen)
        for variant in deltas:
            if spent >= budget:
                break
            drawn = works[self._lot(variant) % len(works)].split
            if all(variant != other for _, other in chosen) and stored(drawn, variant).shortcuts:
                chosen.append((drawn, variant))
                spent += len(refit_splits(chosen[-1]))
        self._refits_chosen += spent
        return chosen

    def _lot(self, variant: Variant) -> int:
        """Random, but the same whatever else is studied, so that a changed study reuses refits."""
        return int.from_bytes(record_key(f"{self._seed}".encode() + variant.key))

    def needs_refit(self, fit: Fit) -> bool:
        is_new = not self.cleared.issuperset(fit.shortcuts)
        return fit.doubted or (is_new and not self._vouched_for(fit) <= self.cleared)

    def refits_for(self, split: Split, variant: Variant, quick: Fit) -> list[Work]:
        """What `check` will ask for, so that it can be trained beforehand on several cores."""
        splits = self._backend.terms(quick.shortcuts).refit_splits(split)
        return [Work(own, [variant], plain=True) for own in splits]

    def check(self, split: Split, variant: Variant, stored: Stored) -> None:
        """Hold the fit's shortcuts to their promise."""
        quick = stored(split, variant, False)

        def refit(own: Split) -> Fit:
            real = stored(own, variant, True)
            if real.masked:  # no shortcut stands for that
                raise ShortcutMismatch(quick.shortcuts)
            return real

        terms = self._backend.terms(quick.shortcuts)
        if not terms.are_kept(self._truth, split, lambda own: stored(own, variant, False), refit):
            raise ShortcutMismatch(quick.shortcuts)
        self.cleared |= self._vouched_for(quick)
        for name in quick.shortcuts:
            self._tallies[name].refitted.add(variant.key)

    def count(self, variant: Variant, fit: Fit) -> None:
        if fit.shortcut_error:
            self._errors[fit.shortcut_error].add(variant.key)
        for name in fit.shortcuts:
            self._tallies[name].used.add(variant.key)
            if name not in fit.certified:
                self._tallies[name].uncertified.add(variant.key)

    def checks(self) -> tuple[ShortcutCheck, ...]:
        return tuple(
            ShortcutCheck(name, len(t.used), len(t.refitted), len(t.used - t.uncertified))
            for name, t in sorted(self._tallies.items())
            if name != STEPWISE
        )

    def errors(self) -> list[str]:
        return [
            f"A shortcut raised {kind}, so {len(variants):,} of the models had a plain refit."
            for kind, variants in sorted(self._errors.items())
        ]

    def _vouched_for(self, fit: Fit) -> frozenset[str]:
        """The shortcuts that its refit would test. One that needs slack hides others' errors."""
        looseness = {name: self._backend.terms([name]).looseness for name in fit.shortcuts}
        most = max(looseness.values(), default=None)
        return frozenset(name for name, own in looseness.items() if own == most)

    def _loss(self, split: Split, fit: Fit) -> float:
        if fit.predictions is None:
            return 0.0
        return float(self._truth.squared(fit.predictions - self._truth.values[split.test]).sum())
