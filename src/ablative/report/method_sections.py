"""The closing sections: the full model's scores, and the method."""

from ablative.common.figures import number
from ablative.records.report import BASELINE, Report
from ablative.report.blocks import Section, Table, text_rows
from ablative.report.wording import counted, duration, metric_name

MEANINGS = {
    "needed": "The whole interval is above zero, and it reaches the tolerance.",
    "removable": "The whole interval is under the tolerance, but not all below zero. Any loss is"
    " too small to matter.",
    "harmful": "The whole interval is below zero: the model is better without the part.",
    "no-effect": "No test prediction changed, whatever the interval allows for other rows.",
    "required": "The model cannot be trained or scored without the part.",
    "inconclusive": "The interval holds both zero and the tolerance, or the note says why the"
    " test was not a fair one. This does not mean removable.",
}


def baseline_section(report: Report) -> Section:
    h0, scores = report.baseline, report.baseline.scores
    error, low, high, train = map(number, (h0.error, h0.low, h0.high, h0.train_error))
    trained = f", and {train} on its training rows" if train else ""
    question = (
        "How good is the model with nothing taken away? Every delta is measured from this model,"
        " which the files call H0."
    )
    if own := report.experiment:
        seeds = [
            [str(seed), number(score)] for seed, score in zip(own.seeds, own.scores, strict=True)
        ]
        headings = ["Seed", metric_name(report.metric)]
        return Section("The full model", [question], Table(headings, text_rows(*seeds)))
    paragraphs = [
        question,
        f"It ends in {report.estimator} and sees {counted(len(report.features), 'column')}. Its"
        f" test {metric_name(report.metric)} is {error} ({low} to {high}){trained}. One fit takes"
        f" {duration(report.resources_of[BASELINE].fit_seconds) or 'no time'}.",
    ]
    if report.task == "classification":
        positive = report.metrics[0].positive
        which = "the later of two classes in sorted order, or the mean over more"
        paragraphs.append(
            "RMS is the typical distance between the predicted probability and the truth, 0 or 1."
            f" Precision, recall and F1 are for {repr(positive) if positive else which}."
        )
    if len(scores) > 1 and report.metric in {"rms", "mae"}:
        paragraphs.append("The overall error is in units of each target's SD.")
    keys = list(dict.fromkeys(key for row in scores.values() for key in row))
    rows = ([target, *(number(row.get(key)) for key in keys)] for target, row in scores.items())
    table = Table(["Target", *map(metric_name, keys)], text_rows(*rows))
    return Section("The full model", paragraphs, table)


def shortcut_sentences(report: Report) -> list[str]:
    sentences = []
    for used in report.shortcuts.used:
        certified = f", and {used.certified:,} by a certificate" if used.certified else ""
        sentences.append(
            f"The shortcut {used.name} served {counted(used.variants, 'model')}:"
            f" {used.refitted:,} checked against a real refit{certified}."
        )
    return sentences + report.shortcuts.off


def method_section(report: Report) -> Section:
    family = "for all parts at once" if report.familywise else "for each part"
    how = (
        "The model was retrained without each part, and scored on rows that it had not seen. All"
        f" models share the same splits of {report.rows:,} rows: {report.design}, with seed"
        f" {report.seed}."
    )
    if report.experiment:
        how = (
            f"The code was run with each change, on the same {len(report.experiment.seeds)} seeds."
            " Each run is compared with the full model's run on that seed."
        )
    paragraphs = [
        f"How were the verdicts reached? {how}",
        "A delta is how much worse the model is without the part. Its interval holds the true"
        f" delta with 95% confidence, {family}. A verdict is about this model and this data, not"
        " about causes.",
        *filter(None, [" ".join(shortcut_sentences(report))]),
    ]
    return Section(
        "Method", paragraphs, Table(["Word", "Rule"], text_rows(*map(list, MEANINGS.items())))
    )
