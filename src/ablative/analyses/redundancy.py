"""Parts that are dispensable one at a time, but not together."""

from dataclasses import replace

from ablative.analyses.contributions import Contributions
from ablative.analyses.greedy import take_greedily
from ablative.analyses.plan import Plan, works_for
from ablative.analyses.scoreboard import predict
from ablative.analyses.simplify_search import Kept
from ablative.engine.engine import Work
from ablative.engine.names import Part, compatible
from ablative.engine.variant import H0
from ablative.records.scores import CHOSEN_HERE, SINGLE_KINDS, Kind, Verdict

JOINT = "all dispensable parts"
COVERED_SHARE = 0.25
FEWEST_TRIALS, MOST_TRIALS = 12, 64  # of sets; in between, one for every two parts
QUICK_FIT = 0.2  # seconds; below it, keeping each split's shared work beats more cores


def mark_covered(table: Contributions, plan: Plan) -> None:
    for cluster in plan.clusters:
        together = table.row(cluster)
        for name in together.columns if together.verdict == Verdict.NEEDED else []:
            row = table.rows.get((Kind.FEATURE, name))
            if row and row.delta < COVERED_SHARE * together.delta:
                table.put(replace(row, covered_by=[n for n in together.columns if n != name]))


def try_joint_removal(table: Contributions, plan: Plan) -> None:
    """Add the variant that lacks every part that can go alone."""
    if len(parts := _can_go_alone(table, plan)) > 1:
        _add_set(table, JOINT, parts)


def search_largest_set(table: Contributions, plan: Plan, name: str, beaten: int) -> None:
    """Add a set whose own interval is under the tolerance, if it beats `beaten` parts."""
    board, kept = table.board, Kept(table.study, plan.keep)
    quick = sum(r.compute_seconds for r in table.resources) / len(table.resources) < QUICK_FIT
    engine = board.engine.for_search(len(board.splits)) if quick else board.engine
    parts = [part for part in _can_go_alone(table, plan) if kept.is_spared_by(part.variant)]
    trials = iter(range(min(MOST_TRIALS, FEWEST_TRIALS + len(plan.parts) // 2)))

    def can_go(removed: list[Part]) -> bool:
        if next(trials, None) is None:
            return False
        variant = H0.plus(*(part.variant for part in removed))
        engine.compute(works_for(board.study, [variant]))
        predicted = predict(engine, board.splits, variant)
        return predicted is not None and table.clears(variant, predicted)

    def turn(part: Part) -> tuple[bool, bool, float]:
        # Once a stage is gone, every later test is a refit. Covered features wait too, so that
        # the others are taken in a few large blocks.
        row = table.row(part)
        return part.kind not in {Kind.FEATURE, Kind.MEMBER}, bool(row.covered_by), row.delta

    if len(taken := take_greedily(sorted(parts, key=turn), can_go)) > max(1, beaten):
        _add_set(table, name, taken)


def _can_go_alone(table: Contributions, plan: Plan) -> list[Part]:
    """Of those that set one thing in different ways, the first."""
    return compatible(p for p in plan.parts if p.kind in SINGLE_KINDS and table.row(p).can_go)


def _add_set(table: Contributions, name: str, parts: list[Part]) -> None:
    board, variant = table.board, H0.plus(*(part.variant for part in parts))
    board.engine.settle(
        [Work(board.splits[0], [variant], plain=True), *works_for(board.study, [variant])]
    )
    table.put(table.add(Part(Kind.JOINT, name, variant), timed=True).noted(CHOSEN_HERE))
