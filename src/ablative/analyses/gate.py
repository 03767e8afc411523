"""Holding verdicts against the `require` rules."""

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import NOT_NEEDED, Plan
from ablative.common.errors import listing
from ablative.records.report import GateRule
from ablative.records.scores import Contribution, Kind, Verdict
from ablative.report.wording import advice

NEEDED = frozenset({Verdict.NEEDED, Verdict.REQUIRED})


def gate_rules(table: Contributions, plan: Plan) -> list[GateRule]:
    rules = [held("needed", [part.name], table.row(part)) for part in plan.needed]
    if parts := plan.not_needed:
        together = table.row(parts[0]) if len(parts) == 1 else table.rows[Kind.JOINT, NOT_NEEDED]
        rules.append(held("not_needed", [part.name for part in parts], together))
    return rules


def held(rule: str, parts: list[str], row: Contribution) -> GateRule:
    why = [row.note]
    if row.trained:
        why.insert(0, f"delta {row.delta:+.4g}, from {row.delta_low:+.4g} to {row.delta_high:+.4g}")
    if row.verdict == Verdict.INCONCLUSIVE:
        why += ["the data cannot decide", advice(row)]
    if row.harms:
        why.append(f"it costs more than the tolerance on the rows of {listing(row.harms)}")
    return GateRule(
        rule=rule,
        parts=parts,
        kind=row.kind,
        passed=row.can_go if rule == "not_needed" else row.verdict in NEEDED,
        verdict=row.verdict,
        why="; ".join(filter(None, why)),
    )
