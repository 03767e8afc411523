"""Numbers and names as a reader sees them."""

from collections.abc import Callable

from ablative.common.figures import number
from ablative.records.report import Report
from ablative.records.scores import STAGE_KINDS, Resources, Scored, Verdict

METRIC_NAMES = {
    **{"rms": "RMS", "mae": "MAE", "log_loss": "log loss", "error_rate": "error rate"},
    **{"r2": "R²", "f1": "F1", "auc": "AUC", "mse": "MSE"},
}
# A colour from the Okabe-Ito palette, a symbol and a plot marker, so that none stands alone.
VERDICTS = {
    Verdict.NEEDED: ("#0072b2", "●", "o"),
    Verdict.REQUIRED: ("#333333", "■", "s"),
    Verdict.INCONCLUSIVE: ("#e69f00", "◆", "D"),
    Verdict.REMOVABLE: ("#009e73", "▼", "v"),
    Verdict.HARMFUL: ("#d55e00", "✖", "X"),
    Verdict.NO_EFFECT: ("#888888", "○", "."),
}
BEYOND_REACH = {
    "repeats": "it varies too much with its seed for more repeats or rows to settle it",
    "seeds": "it varies too much with its seed for more seeds to settle it",
    "examples": "more seeds would not settle it: it needs more test examples or a wider tolerance",
}


def metric_name(key: str) -> str:
    return METRIC_NAMES.get(key, key)


def changes_by(report: Report) -> str:
    """What comes before a delta, which is positive where the model gets worse."""
    return "the score falls by" if report.metrics[0].higher_is_better else "the error changes by"


def delta_name(report: Report) -> str:
    change = "fall" if report.metrics[0].higher_is_better else "change"
    return f"{change} in test {metric_name(report.metric)}"


def printable(text: str) -> str:
    """With escapes for the characters that could steer a terminal, or reorder or hide text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def shortened(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - most // 2 - 1) :]}"


def limits(row: object, key: str = "delta") -> tuple[float, float]:
    return getattr(row, f"{key}_low"), getattr(row, f"{key}_high")


def estimate(row: object, key: str = "delta") -> str:
    return number(getattr(row, key), signed="error" not in key)


def interval(row: object, key: str = "delta") -> str:
    return " to ".join(
        filter(None, (number(end, signed="error" not in key) for end in limits(row, key)))
    )


def with_interval(row: object, key: str = "delta") -> str:
    ends = interval(row, key)
    return (
        f"{estimate(row, key)} ({ends})" if ends and any(limits(row, key)) else estimate(row, key)
    )


def spoken(kind: str, name: str) -> str:
    """A stage's path as people would say it. A column's name stays as it is."""
    return name.replace("__", " › ") if kind in STAGE_KINDS else name


def reason(row: Scored) -> str:
    """Why a required part is."""
    error, _, why = row.note.partition(": ")
    if not (why and error.isidentifier()):
        return row.note
    return f"training stops with {error}, and {why}" if "log" in why.split() else why


def to_settle(row: Scored) -> str:
    """What an open verdict lacks, such as "12 repeats"; empty if that is not known."""
    if total := row.seeds_to_settle:
        return f"{counted(total - len(row.fold_deltas), 'more seed')} ({total:,} in all)"
    lacking = [f"{row.repeats_to_settle} repeats"] if row.repeats_to_settle else []
    if count := row.groups_to_settle or row.rows_to_settle:
        lacking.insert(0, f"about {count:,} {'groups' if row.groups_to_settle else 'rows'}")
    return " with ".join(lacking)


def advice(row: Scored) -> str:
    if lacking := to_settle(row):
        return f"{lacking} might settle it"
    return BEYOND_REACH.get(row.limited_by or "", "")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for limit, unit, size in ((1, "ms", 0.001), (120, "s", 1), (7200, "min", 60)):
        if seconds < limit:
            return f"{float(f'{seconds / size:.2g}'):g} {unit}"
    return f"{seconds / 3600:,.1f} h"


def file_size(count: float | None) -> str:
    if count is None:
        return ""
    size, unit = next(((s, u) for s, u in ((1e9, "GB"), (1e6, "MB")) if count >= s), (1e3, "kB"))
    return f"{count / size:.3g} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


MEASURES: dict[str, Callable[[Resources], str]] = {
    "fit time": lambda row: duration(row.fit_seconds),
    "predict time": lambda row: duration(row.predict_seconds),
    "size": lambda row: file_size(row.model_bytes),
}
