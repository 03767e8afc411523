"""The contributions as a table for a paper."""

import re

from ablative.common.figures import number
from ablative.records.report import Report
from ablative.records.scores import Contribution, Kind
from ablative.report.headline import VOID
from ablative.report.wording import delta_name, metric_name, printable

ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"²": r"\textsuperscript{2}"}
)
CHANGES = {Kind.REPLACEMENT: "with"}


def table(report: Report) -> str:
    """A `tabular` that needs the booktabs package."""
    h0, metric = report.baseline, escaped(metric_name(report.metric))
    headings = ["Model", rf"{metric} $\pm$ SD", r"$\Delta$", r"95\% interval", "Verdict"]
    lines = [
        f"% Needs \\usepackage{{booktabs}}. Delta is the {printable(delta_name(report))}.",
        f"% The SD is over {printable(report.design)}.",
        r"\begin{tabular}{lrrcl}",
        r"\toprule",
        _line(headings),
        r"\midrule",
        _line(["Full model", _score(h0.error, h0.sd), "", "", ""]),
    ]
    for kind in Kind:
        if rows := report.of_kind(kind):
            lines += [r"\midrule", *(_line(_cells(row)) for row in rows)]
    lines.append(r"\bottomrule")
    if report.voiding:
        codes = ", ".join(found.code for found in report.voiding)
        void = escaped(f"{VOID.partition('.')[0]}: {codes}.")
        lines.append(_line([rf"\multicolumn{{{len(headings)}}}{{l}}{{\textbf{{{void}}}}}"]))
    return "\n".join([*lines, r"\end{tabular}", ""])


def escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(ESCAPES))  # two hyphens make a dash


def _cells(row: Contribution) -> list[str]:
    name = f"{CHANGES.get(row.kind, 'without')} {escaped(row.part)}"
    if not row.trained:
        return [name, "", "", "", row.verdict]
    delta, low, high = (_math(v, signed=True) for v in (row.delta, row.delta_low, row.delta_high))
    return [name, _score(row.error, row.sd), f"${delta}$", f"$[{low}, {high}]$", row.verdict]


def _score(value: float, sd: float) -> str:
    return f"${_math(value)}" + (rf" \pm {_math(sd)}$" if number(sd) else "$")


def _math(value: float, *, signed: bool = False) -> str:
    digits, _, power = number(value, signed=signed).partition("e")
    digits = digits.replace("−", "-").replace(",", "{,}").replace("∞", r"\infty")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
