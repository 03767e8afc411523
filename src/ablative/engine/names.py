"""From the name of a part, as a user writes it, to the variant that lacks it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from ablative.common.errors import InputError, listing, suggestion
from ablative.data.names import NameIndex
from ablative.engine.study import Study
from ablative.engine.variant import H0, Stage, Variant

PREFIXES = ("feature:", "group:", "stage:", "member:", "setting:", "replacement:")


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    variant: Variant


def together(parts: Iterable[Part], key: str) -> Variant:
    """The variant that lacks all of these parts, which the user listed under `key`."""
    parts = list(parts)
    for one, other in combinations(filter(_may_clash, parts), 2):
        if place := one.variant.clash(other.variant):
            raise InputError(
                f"{key}: '{one.name}' and '{other.name}' do different things to '{place}', so no"
                " model has both. Take one out."
            )
    return H0.plus(*(part.variant for part in parts))


def compatible(parts: Iterable[Part]) -> list[Part]:
    """Without those that clash with an earlier one."""
    taken: list[Part] = []
    rivals: list[Variant] = []
    for part in parts:
        if _may_clash(part):
            if any(map(part.variant.clash, rivals)):
                continue
            rivals.append(part.variant)
        taken.append(part)
    return taken


def _may_clash(part: Part) -> bool:
    return bool(part.variant.stages) or part.variant.alters


def altering_parts(study: Study) -> list[Part]:
    """The study's replacements and settings."""
    swaps = {name: frozenset({swap}) for name, swap in study.substitutes.items()}
    return [
        *(Part("replacement", name, Variant(substitutes=swap)) for name, swap in swaps.items()),
        *(Part("setting", name, variant) for name, variant in study.settings.items()),
    ]


def altered_in(study: Study, variant: Variant) -> list[Part]:
    """The replacements and settings that are in force in the variant."""
    own = set(variant.alterations)
    return [
        part
        for part in altering_parts(study)
        if variant.includes(part.variant) and not own.isdisjoint(part.variant.alterations)
    ]


class PartNames:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._features = NameIndex(study.names, "feature")
        self._positions = {name: position for position, name in enumerate(study.names)}
        self.stages = {
            s.name: Part(s.kind, s.name, Variant(stages=frozenset({s.path}))) for s in study.stages
        }
        altering = altering_parts(study)
        self.replacements = {part.name: part for part in altering if part.kind == "replacement"}
        self.settings = {part.name: part for part in altering if part.kind == "setting"}
        self._members = study.options.ablate.groups

    @cached_property
    def features(self) -> dict[str, Part]:
        return {name: self.feature(name, "") for name in self.study.names}

    @cached_property
    def groups(self) -> dict[str, Part]:
        return {name: self._group(name, ()) for name in self._members}

    def _group(self, name: str, outer: tuple[str, ...]) -> Part:
        """`outer` are the groups that it is being resolved for, which it cannot hold in turn."""
        key, inside = f"ablate.groups.{name}", (*outer, name)
        if not self._members[name]:
            raise InputError(f"{key} is empty. List its parts.")
        parts = [self._find(member, key, inside) for member in self._members[name]]
        return Part("group", name, together(parts, key))

    def feature(self, name: str, key: str) -> Part:
        if name not in self._positions:
            written = name if self._features.matches(name) else name.removeprefix("feature:")
            name = self._features.find(written, key)
        return Part("feature", name, Variant(frozenset({self._positions[name]})))

    def stage(self, name: str, key: str) -> Stage:
        found = self._stages_called(name.removeprefix("stage:").removeprefix("member:"))
        _check_one(name, [s.name for s in found], self.stages, "stage or member", key)
        return found[0]

    def part(self, name: str, key: str) -> Part:
        """A part of any kind."""
        return self._find(name, key, ())

    def parts(self, names: list[str], key: str) -> list[Part]:
        return list(dict.fromkeys(self.part(name, key) for name in names))

    def _find(self, name: str, key: str, inside: tuple[str, ...]) -> Part:
        kinds, bare = self._kinds_called(name, inside), name
        if not kinds and name.startswith(PREFIXES):
            kind, _, bare = name.partition(":")
            kinds = [kind]
        if len(kinds) > 1:
            forms = " or ".join(f"'{kind}:{name}'" for kind in kinds)
            raise InputError(f"{key}: '{name}' names more than one part. Write {forms}.")
        groups = [group for group in self._members if group not in inside]
        match kinds:
            case ["feature"]:
                return self.feature(bare, key)
            case ["group"]:
                return self._group(NameIndex(groups, "group").find(bare, key), inside)
            case ["stage" | "member"]:
                return self.stages[self.stage(bare, key).name]
            case ["setting"]:
                found = self._settings_called(bare)
                _check_one(bare, found, self.settings, "setting", key)
                return self.settings[found[0]]
            case ["replacement"]:
                return self.replacements[NameIndex(self.replacements, kinds[0]).find(bare, key)]
        valid = [*self.study.names, *groups, *self.stages, *self.settings, *self.replacements]
        is_list = "," in name and all(map(self._features.matches, name.split(",")))
        advice = f"Write a list as [{name}]." if is_list else suggestion(name, valid)
        raise InputError(f"{key}: there is no part '{name}'. {advice}")

    def _kinds_called(self, name: str, inside: tuple[str, ...]) -> list[str]:
        """Those of the parts that fit the name best."""
        if inside and self._features.matches(name) and name not in self.settings:
            return ["feature"]  # groups are often named after one of their features
        exactly = {
            "feature": name in self._positions,
            "group": name in self._members and name not in inside,
            "stage": name in self.stages,
            "setting": name in self.settings,
        }
        kinds = [kind for kind, fits in exactly.items() if fits]
        if not kinds:
            nearly = {"feature": self._features.matches(name), "stage": self._stages_called(name)}
            kinds = [kind for kind, fits in nearly.items() if fits]
        if not kinds and name in self.replacements:  # which are often named after their stage
            return ["replacement"]
        return ["setting"] if not kinds and self._settings_called(name) else kinds

    def _stages_called(self, name: str) -> list[Stage]:
        exact = [stage for stage in self.study.stages if name in {stage.name, stage.path}]
        return exact or [stage for stage in self.study.stages if stage.name.endswith(f"__{name}")]

    def _settings_called(self, name: str) -> list[str]:
        if name in self.settings:
            return [name]
        return [own for own in self.settings if own.endswith(f"__{name}")]


def _check_one(name: str, found: list[str], valid: Iterable[str], noun: str, key: str) -> None:
    if len(found) > 1:
        raise InputError(f"{key}: '{name}' fits {listing(found)}. Write one in full.")
    if not found:
        raise InputError(f"{key}: there is no {noun} '{name}'. {suggestion(name, valid)}")
