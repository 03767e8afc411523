"""The contributions as a table for a paper."""

import re

from ablative.common.figures import number
from ablative.records.report import Report
from ablative.records.scores import Contribution, Kind
from ablative.report.wording import delta_name, metric_name, printable

ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"²": r"\textsuperscript{2}"}
)


def table(report: Report) -> str:
    """A `tabular` that needs the booktabs package, with a column for each `across` value."""
    studies, metric = report.studies, escaped(metric_name(report.metric))
    headings = [rf"{metric} $\pm$ SD", r"$\Delta$", r"95\% interval", "Verdict"]
    rows = [{row.key: _cells(row) for row in study.variants} for study in studies]
    full = [[_score(study.baseline.error, study.baseline.sd), "", "", ""] for study in studies]
    blank, columns = [""] * len(headings), "rrcl"
    if report.across:  # there is no room for more, so each value's figures are stacked
        headings = [escaped(study.label) for study in studies]
        rows = [{key: [_stacked(cells)] for key, cells in own.items()} for own in rows]
        full, blank, columns = [cells[:1] for cells in full], [""], "c" * len(studies)
    lines = [
        rf"% Needs \usepackage{{booktabs}}. Each model's {metric} with its SD over"
        f" {'seeds' if report.experiment else 'folds'}, then the delta (the"
        f" {printable(delta_name(report))}) and its 95% interval.",
        rf"\begin{{tabular}}{{l{columns}}}",
        r"\toprule",
        _line(["Model", *headings]),
        r"\midrule",
        _line(["Full model", *(cell for cells in full for cell in cells)]),
    ]
    for kind in Kind:
        keys = dict.fromkeys(key for own in rows for key in own if key[0] == kind)
        lines += [r"\midrule"] if keys else []
        for key in keys:
            name = f"{'with' if kind == Kind.REPLACEMENT else 'without'} {escaped(key[1])}"
            lines.append(_line([name, *(cell for own in rows for cell in own.get(key, blank))]))
    lines.append(r"\bottomrule")
    if codes := ", ".join(found.code for found in report.voiding):
        warning = rf"\textbf{{These results are void: {codes}.}}"
        lines.append(_line([rf"\multicolumn{{{len(headings) + 1}}}{{l}}{{{warning}}}"]))
    return "\n".join([*lines, r"\end{tabular}", ""])


def escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(ESCAPES))  # two hyphens make a dash


def _cells(row: Contribution) -> list[str]:
    if not row.trained:
        return ["", "", "", row.verdict]
    delta, low, high = (_math(v, signed=True) for v in (row.delta, row.delta_low, row.delta_high))
    return [_score(row.error, row.sd), f"${delta}$", f"$[{low}, {high}]$", row.verdict]


def _stacked(cells: list[str]) -> str:
    return r"\begin{tabular}[t]{@{}c@{}}" + r" \\ ".join(filter(None, cells)) + r"\end{tabular}"


def _score(value: float, sd: float) -> str:
    return f"${_math(value)}" + (rf" \pm {_math(sd)}$" if number(sd) else "$")


def _math(value: float, *, signed: bool = False) -> str:
    digits, _, power = number(value, signed=signed).partition("e")
    digits = digits.replace("−", "-").replace(",", "{,}").replace("∞", r"\infty")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
