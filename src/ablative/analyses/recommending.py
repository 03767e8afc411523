"""Choosing the one set of parts to drop, and marking the rows to match."""

from dataclasses import replace

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import Plan
from ablative.analyses.redundancy import JOINT, search_largest_set
from ablative.analyses.simplify_search import Costs, Kept
from ablative.common.errors import listing
from ablative.engine.names import Part, PartNames
from ablative.engine.variant import H0, Variant
from ablative.records.recommendation import RECOMMENDED, Recommendation, largest_set
from ablative.records.report import Finding, finding
from ablative.records.scores import KEEP, SINGLE_KINDS, STAGE_KINDS, Contribution, Kind, Verdict
from ablative.report.wording import with_interval


def recommend(table: Contributions, plan: Plan) -> Recommendation:
    """The simplified model's set if that was confirmed, and otherwise the largest that is found."""
    confirmed = table.confirmed is not None
    if table.confirmed is not None:
        variant, series = table.confirmed
        row = table.add_confirmed(variant, series) if variant else None
    else:
        row = _largest(table, plan)
    found = Recommendation(drop=[], confirmed=confirmed)
    if row:
        table.recommended = table.variants[row.key]
        kinds = {stage.name: Kind(stage.kind) for stage in table.study.stages}
        found = Recommendation.of(row, kinds, confirmed=confirmed)
        found = replace(found, goes_with=_stages_that_follow(table, table.recommended, row))
    for kept in _left_out(table, found):
        table.put(kept.noted(KEEP))
    if not plan.costs:
        return found
    costs = Costs(table.study, plan)
    return replace(found, cost=costs.of(table.recommended), cost_before=costs.of(H0))


def _largest(table: Contributions, plan: Plan) -> Contribution | None:
    plan = replace(plan, keep=[*plan.keep, *_troubled(table, plan)])
    kept = Kept(table.study, plan.keep)

    def largest() -> Contribution | None:
        allowed = (key for key, variant in table.variants.items() if kept.is_spared_by(variant))
        return largest_set([table.rows[key] for key in allowed])

    row = largest()
    if (Kind.JOINT, JOINT) in table.rows and (row is None or row.key != (Kind.JOINT, JOINT)):
        search_largest_set(table, plan, RECOMMENDED, beaten=row.size if row else 0)
        row = largest()
    return row


def _troubled(table: Contributions, plan: Plan) -> list[Part]:
    """Stages without which the model warns, as a solver does that no longer converges."""
    warned = {name for names in table.board.warnings.values() for name in names}
    return [part for part in plan.parts if part.kind in STAGE_KINDS and part.name in warned]


def _stages_that_follow(
    table: Contributions, variant: Variant, row: Contribution
) -> dict[str, list[str]]:
    """For each stage that goes only because other parts do, those parts."""
    names, backend = PartNames(table.study), table.study.backend
    asked = [part for part in names.stages.values() if part.variant.stages <= variant.stages]
    followers = (set(row.stages) & names.stages.keys()) - {part.name for part in asked}
    if not followers:
        return {}
    asked += [names.features[name] for name in row.columns]
    takes = {part.name: backend.stages_gone(part.variant) for part in asked}
    return {
        stage: [name for name, gone in takes.items() if stage in gone]
        for stage in row.stages
        if stage in followers
    }


def _left_out(table: Contributions, found: Recommendation) -> list[Contribution]:
    """The parts that could go alone, but are not in the set."""
    singles = (row for row in table.rows.values() if row.kind in SINGLE_KINDS)
    return [row for row in singles if found.drop and row.can_go and row.key not in found.keys]


def not_together(table: Contributions, found: Recommendation) -> list[Finding]:
    """A warning where the parts that can each go are not safe to drop all at once."""
    joint = table.rows.get((Kind.JOINT, JOINT))
    keep = [row.part for row in _left_out(table, found)]
    if joint is None or not keep or joint.delta <= table.board.scorer.tolerance:
        return []
    loss = f"loses {with_interval(joint)}, which is not shown to be within the tolerance"
    if joint.verdict == Verdict.REQUIRED:
        loss = "breaks the model"
    message = f"Several parts can each go alone, but dropping all of them {loss}."
    fix = f"Drop only the recommended set, which keeps {listing(keep, 20)}."
    return [finding("not-removable-together", keep, message, fix)]
