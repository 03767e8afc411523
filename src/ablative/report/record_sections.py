"""What an auditor signs: the rules and their outcome, and what exactly was studied."""

from ablative.common.errors import listing
from ablative.records.origin import Origin
from ablative.records.report import GateRule, Report
from ablative.records.scores import Verdict
from ablative.report.blocks import Answer, Cell, Section, Table, text_rows

RULES = {"needed": "must be needed", "not_needed": "must be safe to drop"}
MOST_NAMES, MOST_CLASSES = 10_000, 50


def _rule(rule: GateRule, most: int) -> str:
    return f"{listing(rule.parts, most)} {RULES[rule.rule]}"


def gate_answer(report: Report) -> list[Answer]:
    if not report.gate:
        return []
    failed = [_rule(rule, 8) for rule in report.gate if not rule.passed]
    if report.gate_voided:
        return [Answer("Gate", Verdict.HARMFUL, "Failed, because the results are void.")]
    if failed:
        return [Answer("Gate", Verdict.HARMFUL, f"Failed. Not shown: {'; '.join(failed)}.")]
    return [Answer("Gate", Verdict.NEEDED, "Passed: every rule holds.")]


def gate_section(report: Report) -> Section:
    rows = []
    for rule in report.gate:
        is_void = rule.rule == "not_needed" and report.gate_voided
        outcome = "passed" if rule.passed and not is_void else "failed"
        why = "the results are void" if is_void else f"{rule.verdict}: {rule.why}"
        rows.append([Cell(_rule(rule, MOST_NAMES)), Cell(outcome), Cell(why)])
    text = (
        "Do the results meet the rules that were set beforehand? A rule passes only if it is shown"
        " to hold, so an inconclusive part fails."
    )
    return Section("Gate", [text], Table(["Rule", "Outcome", "Why"], rows))


def byline(origin: Origin) -> list[tuple[str, str]]:
    given = {key.capitalize(): origin.config.get(key) for key in ("purpose", "reviewer")}
    return [(label, str(text)) for label, text in (given | {"Date": origin.date}).items() if text]


def record_section(report: Report, origin: Origin) -> Section:
    rows = [[label, text] for label, text in byline(origin)]
    for target, counts in report.class_counts.items():
        shown = [f"{name}: {count:,}" for name, count in list(counts.items())[:MOST_CLASSES]]
        more = f"; and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
        rows.append([f"Rows in each class of '{target}'", "; ".join(shown) + more])
    rows += [
        [f"Model: {path}" if path else "Model", text] for path, text in report.parameters.items()
    ]
    rows += [[f"SHA-256 of {f.path.rpartition('/')[2]}", f.sha256 or ""] for f in origin.inputs]
    rows.append(["Software", ", ".join(f"{name} {v}" for name, v in origin.versions.items())])
    paragraphs = [
        "What exactly was studied? Parameters that are not listed have their defaults."
        " 'ablative verify' checks this folder."
    ]
    if origin.home:
        paragraphs[0] += " 'ablative run rerun.yaml' runs the study again."
    paragraphs += [" ".join(origin.reading.sentences())] if origin.reading else []
    return Section("Record", paragraphs, Table(["Item", "Value"], text_rows(*rows)))
