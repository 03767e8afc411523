"""What went differently into two audits: their data, models, configs and versions."""

import json
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from ablative.common.errors import listing
from ablative.records.changes import Difference
from ablative.records.origin import Origin
from ablative.records.report import Report
from ablative.records.serialising import Json

ABSENT = "none"
DIGEST_SHOWN, NAMES_SHOWN = 12, 30
UNSET: tuple[Json, ...] = (None, [], {}, "auto")  # so are keys that an older format lacks


def differences(old: tuple[Report, Origin], new: tuple[Report, Origin]) -> list[Difference]:
    (old_report, old_origin), (new_report, new_origin) = old, new
    found = list(_unequal("data", _data(*old), _data(*new)))
    if set(old_report.features) != set(new_report.features):
        pairs = (old_report, new_report), (new_report, old_report)
        lone = (_lacking(own.features, other.features) for own, other in pairs)
        found.append(Difference("data", "features that the other lacks", *lone))
    if old_origin.reading and new_origin.reading:
        kinds = old_origin.reading.columns, new_origin.reading.columns
        shared = [name for name in kinds[0] if name in kinds[1]]
        before, after = ({f"type of '{name}'": own[name] for name in shared} for own in kinds)
        found += _unequal("data", before, after)
    if old_report.parameters and new_report.parameters:
        found += _unequal("model", _model(old_report), _model(new_report))
    found += _unequal("config", _config(old_origin), _config(new_origin))
    return [*found, *_unequal("versions", _versions(old_origin), _versions(new_origin))]


def _data(report: Report, origin: Origin) -> dict[str, Json]:
    files = {
        f"input file {n}": f"{PurePath(file.path).name}, SHA-256 {file.sha256!s:.{DIGEST_SHOWN}}"
        for n, file in enumerate(origin.inputs, 1)
    }
    counts = {
        f"rows where {target} is '{label}'": f"{count:,}"
        for target, classes in report.class_counts.items()
        for label, count in classes.items()
    }
    scoring = {"splits": report.design, "recalibrated": report.recalibration is not None}
    return {"rows": f"{report.rows:,}", **files, **counts, **scoring}


def _model(report: Report) -> dict[str, Json]:
    return {"estimator": report.estimator, **report.parameters}


def _config(origin: Origin) -> dict[str, Json]:
    config = {key: value for key, value in origin.config.items() if key != "output"}
    if isinstance(model := config.get("model"), dict) and model["source"]:
        config["model"] = {"source": model["source"]}  # the default preset beside it is not used
    return config


def _versions(origin: Origin) -> dict[str, Json]:
    return {**origin.versions, "ablative": origin.version, "result format": origin.format}


def _lacking(own: list[str], others: list[str]) -> str:
    known = set(others)
    return listing((name for name in own if name not in known), NAMES_SHOWN) or ABSENT


def _unequal(
    topic: str, old: Mapping[str, Json], new: Mapping[str, Json], path: str = ""
) -> Iterator[Difference]:
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        is_in_both = key in old and key in new
        if isinstance(before, dict) and isinstance(after, dict):
            yield from _unequal(topic, before, after, f"{path}{key}.")
        elif before != after and (is_in_both or not (_is_unset(before) and _is_unset(after))):
            yield Difference(topic, path + key, _text(before), _text(after))


def _is_unset(value: Json) -> bool:
    return value is False or value in UNSET


def _text(value: Json) -> str:
    if value is None:
        return ABSENT
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
