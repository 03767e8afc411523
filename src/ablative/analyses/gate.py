"""Holding verdicts against the `require` rules."""

from collections.abc import Iterable

from ablative.analyses.contributions import Contributions
from ablative.analyses.plan import NOT_NEEDED, Plan
from ablative.common.errors import listing
from ablative.records.report import GateRule
from ablative.records.scores import Contribution, Kind, Verdict
from ablative.report.wording import advice, with_interval

NEEDED = frozenset({Verdict.NEEDED, Verdict.REQUIRED})


def gate_rules(table: Contributions, plan: Plan) -> list[GateRule]:
    rows = table.rows.values()
    rules = [held("needed", [part.name], table.row(part), rows) for part in plan.needed]
    if parts := plan.not_needed:
        together = table.row(parts[0]) if len(parts) == 1 else table.rows[Kind.JOINT, NOT_NEEDED]
        rules.append(held("not_needed", [part.name for part in parts], together, rows))
    return rules


def held(rule: str, parts: list[str], row: Contribution, rows: Iterable[Contribution]) -> GateRule:
    """`row` is judged. A set fails too if it holds one of the `rows` that a segment needs."""
    harmed = [row, *(own for own in rows if own.harms and own.size and row.holds(own))]
    harms = dict.fromkeys(name for own in harmed for name in own.harms or [])
    why = [row.note]
    if row.trained:
        why.insert(0, f"delta {with_interval(row)}")
    if row.verdict == Verdict.INCONCLUSIVE:
        why += ["the data cannot decide", advice(row)]
    if harms:
        which = "it" if row.harms else "a part of it"
        why.append(f"{which} costs more than the tolerance on the rows of {listing(harms)}")
    return GateRule(
        rule=rule,
        parts=parts,
        kind=row.kind,
        passed=(row.can_go and not harms) if rule == "not_needed" else row.verdict in NEEDED,
        verdict=row.verdict,
        why="; ".join(filter(None, why)),
    )
