"""The whole analysis of a study. Every interface ends here."""

from dataclasses import replace

from ablative.analyses.baseline import baseline_of, recalibration_of
from ablative.analyses.contributions import Contributions, score_parts
from ablative.analyses.experiments import for_each_value
from ablative.analyses.findings import model_findings, unless_unread
from ablative.analyses.gate import gate_rules
from ablative.analyses.harms import HarmCheck, mark_harmed
from ablative.analyses.metrics import info_of, with_metric_rows
from ablative.analyses.plan import Plan
from ablative.analyses.protocol import Analysis
from ablative.analyses.recommending import not_together, recommend
from ablative.analyses.redundancy import mark_covered, try_joint_removal
from ablative.analyses.table_findings import table_findings
from ablative.engine.engine import Engine, ShortcutMismatch
from ablative.records.recommendation import NOTHING
from ablative.records.report import Finding, Report, Shortcuts, StageInfo, finding
from ablative.records.scores import Kind, ranked
from ablative.results.export import Outcome
from ablative.runtime import layout
from ablative.runtime.registry import ANALYSES
from ablative.stats.losses import Truth


def analyse(engine: Engine, plan: Plan) -> Outcome:
    if engine.study.is_experiment:
        return for_each_value(engine, plan, lambda own: _analyse(own, plan, []))
    try:
        return _analyse(engine, plan, [])
    except ShortcutMismatch as mismatch:
        message = f"The shortcut {'+'.join(mismatch.args[0])} disagreed with a real refit."
        fix = "All shortcut results were discarded and refitted, so the numbers stand."
        found = finding("shortcut-mismatch", [], message, fix)
        return _analyse(engine.without_shortcuts(), plan, [found])


def _analyse(engine: Engine, plan: Plan, known: list[Finding]) -> Outcome:
    study, options = engine.study, engine.study.options
    table = score_parts(engine, plan)
    board, baseline = table.board, baseline_of(table.board)
    mark_covered(table, plan)
    harms = None if study.is_experiment else HarmCheck(board.scorer, study, plan)
    if harms:
        table.harmed, known = harms.harmed, known + mark_harmed(table, harms)
    if options.ablate.redundancy:
        try_joint_removal(table, plan)
    analyses, findings = _run(table, plan, after_advice=False), []
    if harms:
        findings = [unless_unread(board, found, baseline) for found in table_findings(study)]
        findings += model_findings(table, baseline, findings)
        findings += mark_harmed(table, harms)  # of the rows that have been added since
    findings += known
    recommendation = NOTHING
    if not any(found.voids for found in findings):
        recommendation = recommend(table, plan)
        findings += not_together(table, recommendation)
    analyses |= _run(table, plan, after_advice=True)
    costs = {(part.kind, part.name): cost for part, cost in plan.costs.items()}
    rows = (replace(r, cost=costs[k]) if k in costs else r for k, r in table.rows.items())
    deciding, stored = info_of(board.scorer), board.predictions()
    report = Report(
        format=layout.FORMAT,
        rows=len(study.y),
        features=study.names,
        targets=study.truth.names,
        task="classification" if study.truth.classes else "regression",
        estimator=study.backend.name,
        metric=deciding.name,
        metrics=[deciding],
        tolerance=board.scorer.tolerance,
        tolerance_setting=options.tolerance,
        recalibration=recalibration_of(board.scorer),
        familywise=options.familywise,
        seed=options.seed,
        design=study.design.description,
        baseline=baseline,
        findings=sorted(findings, key=lambda found: not found.voids),
        gate=gate_rules(table, plan),
        stages=[StageInfo(Kind(s.kind), s.name, s.label, s.is_branch) for s in study.stages],
        recommendation=recommendation,
        parameters=study.backend.parameters(),
        class_counts=_class_counts(study.truth),
        variants=ranked(rows),
        by_metric=[],
        resources=table.resources,
        shortcuts=Shortcuts(list(engine.shortcut_checks()), list(engine.shortcuts_off())),
        analyses=analyses,
    )
    return Outcome(with_metric_rows(report, stored, study.metrics[1:]), stored, table.models)


def _run(table: Contributions, plan: Plan, *, after_advice: bool) -> dict[str, Analysis]:
    names = [entry.name for entry in ANALYSES if entry.after_advice == after_advice]
    return {name: kind.run(table, plan) for name, kind in plan.analyses.items() if name in names}


def _class_counts(truth: Truth) -> dict[str, dict[str, int]]:
    if not truth.classes:
        return {}
    counts = truth.values.sum(axis=0).astype(int)
    return {
        target: dict(zip(map(str, classes), counts[block].tolist(), strict=True))
        for target, classes, block in zip(truth.names, truth.classes, truth.blocks, strict=True)
    }
