"""A vote reuses its other members' predictions, and a stack refits only its final estimator."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from ablative.backends.sklearn.outputs import ANSWER, output_of
from ablative.backends.sklearn.parts.containers.ensemble import STACKS, VOTES
from ablative.backends.sklearn.parts.fitting import fit
from ablative.backends.sklearn.parts.paths import is_within
from ablative.backends.sklearn.parts.reduce import minds_positions
from ablative.backends.sklearn.shortcuts.inner_folds import folds_of, has_every_class
from ablative.backends.sklearn.shortcuts.node import Declined, FitData, Node, Used, inside
from ablative.common.arrays import Array, Estimator, Table
from ablative.engine.variant import H0, Variant

ENSEMBLE = "ensemble"


class _EnsembleNode(Node):
    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        return data.y.ndim == 1 and data.method != "decision_function"

    def _method_of(self, member: Estimator) -> str:
        raise NotImplementedError

    @cached_property
    def _members(self) -> dict[str, Node]:
        data = replace(self.data, y=self.coded_y)
        return {
            name: self.child(
                member,
                replace(data, method=self._method_of(member), cache=data.cache.under(name)),
            )
            for name, member in self.estimator.estimators
            if member != "drop"
        }

    def _kept(self, variant: Variant) -> dict[str, Variant]:
        kept = {
            n: inside(n, variant, variant.columns) for n in self._members if n not in variant.stages
        }
        if not kept:
            raise Declined
        return kept


class VoteNode(_EnsembleNode):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return type(estimator) in VOTES

    def _method_of(self, member: Estimator) -> str:
        return "predict_proba" if getattr(self.estimator, "voting", "") == "soft" else "predict"

    def _combined(self, outputs: dict[str, Array]) -> Array:
        vote = self.estimator
        given = np.ones(len(vote.estimators)) if vote.weights is None else vote.weights
        weights = [
            w for (name, _), w in zip(vote.estimators, given, strict=True) if name in outputs
        ]
        votes = list(outputs.values())
        if self.classes is not None and vote.voting == "hard":
            ballots = (
                w * np.eye(len(self.classes))[v] for w, v in zip(weights, votes, strict=True)
            )
            return np.asarray(self.classes[np.argmax(sum(ballots), axis=1)])
        mean = np.asarray(np.average(votes, axis=0, weights=weights))
        if self.classes is not None and self.data.method == "predict":
            return np.asarray(self.classes[mean.argmax(axis=1)])
        return mean

    def apply(self, X: Table) -> Array:
        return self._combined({name: member.apply(X) for name, member in self._members.items()})

    @cached_property
    def baseline(self) -> Array:
        return self.shortcut(H0, Used())

    def shortcut(self, variant: Variant, used: Used) -> Array:
        used.add(ENSEMBLE)
        return self._combined(
            {n: self._members[n].predict(v, used) for n, v in self._kept(variant).items()}
        )


class StackNode(_EnsembleNode):
    @staticmethod
    def handles(estimator: Estimator) -> bool:
        return (
            type(estimator) in STACKS
            and not isinstance(estimator.cv, str)
            and not estimator.passthrough
            and not minds_positions(estimator.final_estimator)
        )

    @staticmethod
    def suits(estimator: Estimator, data: FitData) -> bool:
        if not _EnsembleNode.suits(estimator, data):
            return False
        return not is_classifier(estimator) or has_every_class(
            data.y, [train for train, _ in folds_of(estimator, data)]
        )

    def _method_of(self, member: Estimator) -> str:
        method: str = getattr(self.estimator, "stack_method", "predict")
        if method != "auto":
            return method
        return next(
            m for m in ("predict_proba", "decision_function", "predict") if hasattr(member, m)
        )

    @cached_property
    def _inner(self) -> tuple[dict[str, list[Node]], Array]:
        """Each member on each of the stack's own folds, and the order that lines their rows up."""
        folds = folds_of(self.estimator, self.data)
        nodes: dict[str, list[Node]] = {name: [] for name in self._members}
        for name, member in self._members.items():
            for number, fold in enumerate(folds):
                # Not under the member's own place, where a search keeps the work of its own folds.
                cache = self.data.cache.under(number).under(name)
                data = replace(member.data.within(number, *fold), cache=cache)
                nodes[name].append(self.child(member.estimator, data))
        return nodes, np.argsort(np.concatenate([test for _, test in folds]))

    def _features(self, outputs: dict[str, Array]) -> Array:
        binary = self.classes is not None and len(self.classes) == 2
        return np.column_stack(
            [
                output[:, 1:]
                if binary and self._members[name].data.method == "predict_proba"
                else output
                for name, output in outputs.items()
            ]
        )

    def _final(self, variant: Variant, used: Used) -> Estimator:
        nodes, order = self._inner
        held_out = {
            name: np.concatenate([node.predict(part, used) for node in nodes[name]])[order]
            for name, part in self._kept(variant).items()
        }
        final = clone(self.estimator.final_estimator)
        return fit(final, self._features(held_out), self.coded_y, self.data.weights)

    @cached_property
    def _baseline_final(self) -> Estimator:
        return self._final(H0, Used())

    def _output(self, final: Estimator, outputs: dict[str, Array]) -> Any:
        output = output_of(final, self.data.method, self._features(outputs))
        if self.classes is not None and self.data.method == ANSWER:
            return replace(output, classes=self.classes, labels=self.classes[output.labels])
        if self.classes is not None and self.data.method == "predict":
            return self.classes[output]
        return output

    def apply(self, X: Table) -> Any:
        return self._output(
            self._baseline_final, {n: member.apply(X) for n, member in self._members.items()}
        )

    @cached_property
    def baseline(self) -> Any:
        return self._output(
            self._baseline_final, {n: member.baseline for n, member in self._members.items()}
        )

    def shortcut(self, variant: Variant, used: Used) -> Any:
        if any(is_within(path, "final_estimator") for path in variant.stages):
            raise Declined
        used.add(ENSEMBLE)
        outputs = {n: self._members[n].predict(v, used) for n, v in self._kept(variant).items()}
        return self._output(self._final(variant, used), outputs)
