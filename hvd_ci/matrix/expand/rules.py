"""Read compatibility rules, find those that apply, and refuse cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hvd_ci.matrix.axes import EXISTING
from hvd_ci.matrix.conditions import matches
from hvd_ci.matrix.expand.catalog import builtin_catalog
from hvd_ci.matrix.model import Cell, ConditionalRule, Matrix, Rule
from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.matrix.schema.rule_format import RuleSection
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import PACKAGES


def builtin_rules() -> tuple[ConditionalRule, ...]:
    problems = Problems(PACKAGES)
    kinds = builtin_catalog().every_kind.values()
    rules = read_rules((rule for kind in kinds for rule in kind.rules), problems)
    problems.raise_if_any()
    return rules


def read_rules(sections: Iterable[RuleSection], problems: Problems) -> tuple[ConditionalRule, ...]:
    rules: dict[str, ConditionalRule] = {}
    for each in sections:
        if each.id and each.id in rules:
            problems.add(each.line, f"two rules have the id {quoted(each.id)}. Rename one.")
        rules[each.id] = ConditionalRule(
            Rule(
                id=each.id,
                reason=each.reason,
                source=each.source,
                pins=each.pins,
                conda=each.conda,
                patches=each.patches,
                refusal=each.refuse or None,
                overrides=each.overrides,
                build_constraints=each.build_constraints,
                preload=each.preload,
            ),
            when=tuple(section.condition for section in each.when),
            unless=tuple(section.condition for section in each.unless),
        )
    return tuple(rules.values())


def rules_for(cell: Cell, known: Sequence[ConditionalRule]) -> tuple[Rule, ...]:
    """Return the rules that apply to the cell, as far as its versions are known."""
    unknown = cell.unsettled
    return tuple(
        each.rule
        for each in known
        if not (unknown and _needs_a_version(each, unknown))
        and _applies(each, cell)
        # A range is refused only if both of its ends are. Otherwise its lock decides.
        and (not each.rule.refusal or _applies(each, _at_oldest(cell)))
    )


def _applies(rule: ConditionalRule, cell: Cell) -> bool:
    for condition in rule.when:
        if matches(cell, condition):
            excepted = any(matches(cell, exception) for exception in rule.unless)
            return not excepted and rule.rule.id not in cell.ignore_rules
    return False


def _at_oldest(cell: Cell) -> Cell:
    """Return the cell with each range at its lower end."""
    oldest = {a: replace(each, oldest=True) for a, each in cell.packages.items() if each.is_range}
    return replace(cell, packages={**cell.packages, **oldest})


def _needs_a_version(rule: ConditionalRule, axes: Sequence[str]) -> bool:
    """Return whether a rule must wait for the lock to give the version of one of these axes."""
    return any(
        axis in axes and not {*patterns} <= {"any", "none", EXISTING}
        for condition in (*rule.when, *rule.unless)
        for axis, patterns in condition.patterns
    )


def note(rule: Rule) -> str:
    """Return one line that says what a rule does, and why."""
    does = {"pins": rule.pins, "overrides": rule.overrides, "builds with": rule.build_constraints}
    does |= {"uses": rule.conda, "applies": rule.patches, "preloads": rule.preload}
    effects = [f"{verb} {', '.join(items)}" for verb, items in does.items() if items]
    if rule.refusal:
        effects.append("refuses the cell")
    parts = [
        f"{rule.id}:",
        f"{'; '.join(effects)}." if effects else "",
        rule.reason,
        rule.refusal,
        f"({rule.source})" if rule.source else "",
    ]
    return " ".join(filter(None, parts))


def refuse(matrix: Matrix, cells: Sequence[Cell], nearest: Mapping[str, str] | None = None) -> None:
    """Raise BadInput if a rule refuses any cell. `nearest` has other versions, by cell name."""
    lines = []
    for cell in cells:
        for rule in (rule for rule in cell.rules if rule.refusal):
            source = f" ({rule.source})" if rule.source else ""
            lines.append(f"{cell.name} is refused by the rule {rule.id}: {rule.reason}{source}")
            ranges = (each for each in cell.packages.values() if each.settled)
            lines += [f"  `{each.text}` locks to {each.version}." for each in ranges]
            lines.append(f"  {matrix.place(cell)}: {rule.refusal}")
        if choices := (nearest or {}).get(cell.name):
            lines.append(f"  The nearest that is published, and that no rule refuses: {choices}.")
    ids = ", ".join(dict.fromkeys(r.id for cell in cells for r in cell.rules if r.refusal))
    if lines:
        raise BadInput("\n".join(lines), f"To try anyway, add `ignore-rules: [{ids}]` to the cell.")
