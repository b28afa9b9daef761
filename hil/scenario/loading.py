"""From a scenario file, what it extends and `--set` overrides, to a `Scenario`."""

import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hil.errors import InputError
from hil.files import checked, folded, one_of, read_toml, spelled, spelling
from hil.scenario import catalog, keys, robot_key
from hil.scenario.catalog import MAX_EXTENDS
from hil.scenario.keys import Table
from hil.scenario.schema import OF_ANY_LEARNER, Scenario

_KEYS = [key for key in Scenario.model_fields if key not in ("source", "unchecked")]


def load(scenario: str | Path | Scenario, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """Give a built-in scenario, a file's or a given one, with dotted keys overridden."""
    if isinstance(scenario, Scenario):
        table, source, label = scenario.table(), scenario.source, scenario.label
        if "seed" not in scenario.model_fields_set:
            del table["seed"]  # so that a recording as the bench can still give its own
    else:
        source = catalog.find(scenario)
        table, label = {"name": catalog.name_of(source)} | _read(source, MAX_EXTENDS), str(source)
    if "seed" in map(keys.head, overrides or {}):
        table.pop("seeds", None)  # one seed is asked for, unless `seeds` is given again
    # Another learner comes first, because it drops the options of the one before.
    for key, value in sorted((overrides or {}).items(), key=lambda item: not _is_use(item[0])):
        with checked(label, f"--set {key}"):
            _override(table, key, copy.deepcopy(value), source.parent if source else Path())
    with checked(label):
        return Scenario.model_validate(table | {"source": source})


def _is_use(dotted: str) -> bool:
    return [*map(folded, keys.parts(dotted))] in (["learner"], ["learner", "use"])


def _read(path: Path, levels: int) -> Table:
    typed = read_toml(path)
    with checked(path):
        table = spelled(typed, [*_KEYS, "extends"])
        table["budgets"] = _flat_budgets(table.get("budgets", {}))
        if "extends" not in table:
            return table
        if not levels:
            raise InputError(f"extends: in a circle, or through more than {MAX_EXTENDS} files")
        with checked("extends"):
            parents = catalog.parents(path, table.pop("extends"))
    merged: Table = {"budgets": {}}
    tables = [_read(each, (levels - 1) // len(parents)) for each in parents]
    for file, own in zip((*parents, path), (*tables, table), strict=True):
        merged.pop("name", None)
        whole = {"budgets": _with_budgets(merged["budgets"], own["budgets"])}
        if "robot" in own:
            with checked(file, "robot"):
                robot = robot_key.moved(own["robot"], file.parent, path.parent)
                whole["robot"] = robot_key.merged(merged.get("robot"), robot)
        merged = _merged(merged, own) | whole
    return merged


def _merged(base: Table, own: Table) -> Table:
    """Tables merge and all else is replaced. Keys are the same in any letter case."""
    merged = dict(base)
    for typed, value in own.items():
        # Where one table has a name in two letter cases, they are two things.
        key = spelling(typed, (k for k in base if k == typed or k not in own)) or typed
        old, new = _as_table(key, base.get(key)), _as_table(key, value)
        if isinstance(old, dict) and isinstance(value if key != "learner" else new, dict):
            value = _merged(_kept_by(new, key, old), new)
        merged[key] = value
    return merged


def _kept_by(new: Table, key: str, old: Table) -> Table:
    """Give what is left of a table once another names a different `use` for it."""
    had, has = (table.get(spelling("use", table) or "") for table in (old, new))
    if has is None or (has or None) == had:
        return old
    return {k: v for k, v in old.items() if key == "learner" and spelling(k, OF_ANY_LEARNER)}


def _as_table(key: object, value: Any) -> Any:
    named = key in ("behaviour", "features", "learner") and isinstance(value, str)
    return {"use": value} if named else value


def _with_budgets(base: Table, own: Table) -> Table:
    """A budget replaces the one of its name whole, and `false` drops it in any letter case."""
    dropped = {spelling(name, base) for name, budget in own.items() if budget is False}
    return {name: each for name, each in base.items() if name in own or name not in dropped} | own


def _flat_budgets(table: object) -> Table:
    """Give budgets by full name, whether or not the dots in a name were quoted."""

    def walk(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if value is not False and not isinstance(value, dict):
            raise InputError(f"budgets.{name}: write a budget like {{ max = {value!r} }}")
        deeper = {k: v for k, v in (value or {}).items() if v is False or isinstance(v, dict)}
        if not value or len(deeper) < len(value):
            yield name, value and {k: v for k, v in value.items() if k not in deeper}
        for key, item in deeper.items():
            yield from walk(f"{name}.{key}", item)

    if not isinstance(table, dict):
        raise InputError("budgets: should be a table, headed [budgets]")
    return dict(pair for name, value in table.items() for pair in walk(name, value))


def _override(table: Table, dotted: str, value: Any, folder: Path) -> None:
    head, *parts = keys.parts(dotted)
    head = one_of("key", head, _KEYS)
    if head == "robot":
        if len(parts) < 2:  # a path that is typed is from the working folder, if it is there
            given = robot_key.moved({parts[0]: value} if parts else value, Path(), folder)
            table[head] = robot_key.merged(table.get(head), given) if parts else given
            return
        table[head] = robot_key.as_table(table.get(head, {}))
    if _is_use(dotted) and not isinstance(value, dict):
        table |= _merged({head: table.get(head, {})}, {head: {"use": value}})
        return
    if head == "learner" and len(parts) > 1 and folded(parts[0]) == "options":
        own = _as_table(head, table.get(head, {}))
        beside = spelling(parts[1], own) and not spelling(parts[1], ("use", *OF_ANY_LEARNER))
        if beside and own.get(spelling("use", own)):  # that is where this option was given
            parts = parts[1:]
    if head == "budgets":
        if not parts:
            table["budgets"] = _flat_budgets(value)
        elif (side := folded(parts[-1])) in ("min", "max", "seeds") and not isinstance(
            value, bool | dict
        ):
            name = ".".join(parts[:-1])
            table["budgets"][name] = _merged(table["budgets"].get(name) or {}, {side: value})
        else:
            given = _flat_budgets({".".join(parts): value})
            table["budgets"] = _with_budgets(table["budgets"], given)
        return
    place: Any = table
    key: Any = head
    for part in parts:
        if isinstance(place, dict):
            place[key] = _as_table(key, place.get(key, {}))
        elif isinstance(place[key], str):  # a meter given by name alone
            place[key] = {"use": place[key]}
        place = place[key]
        if not isinstance(place, dict | list):
            raise InputError(f"{key} has no keys")
        key = _position(place, part) if isinstance(place, list) else spelling(part, place) or part
    place[key] = value


def _position(items: list[Any], part: str) -> int:
    """Find an entry of a list by its number from 0, its `name` or, for an event, its `do`."""
    positions = {str(number): number for number in range(len(items))}
    for number, item in enumerate(items):
        if isinstance(item, dict) and (label := item.get("name") or item.get("do")):
            positions.setdefault(str(label), number)
    return positions[one_of("entry", part, positions)]
