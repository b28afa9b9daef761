"""What to learn from a table: which columns, over which ranges, and with what for a memory."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from hil.driver import Channel, Vector
from hil.errors import InputError
from hil.prediction.trends import trend_name
from hil.recording.log import Log
from hil.robot import Robot
from hil.tables import clock as clocks
from hil.tables.cells import matching
from hil.tables.formats import read_cells
from hil.tables.numbers import Numbers, held, read_numbers
from hil.tables.schedule import GAP_STEPS, Schedule, schedule
from hil.tools.learn.options import LearnOptions
from hil.tools.learn.turns import refuse_turns, split_by

ASSUMED_RATE_HZ = 10.0
TREND_TICKS = (2, 16)
OUTLYING_PERCENT = 0.5
OUTLYING_WIDTHS = 3.0  # outliers are left outside a range that they would widen more than this
NAMES_TOLD = 64
MAX_LEARNED = 500  # columns
_STEADY = "rises steadily, like a counter or a clock"
_RESERVED = ("action.", "prediction.", "tick.", "truth.")


def read_table(path: Path, options: LearnOptions) -> Log:
    """Its `columns` give each tick's `line` and `time_s` in the file."""
    cells = read_cells(path, options.separator, options.topics)
    numbers = read_numbers(cells, options.decimal)
    clock = clocks.find_clock(cells, numbers, options.time, options.time_unit)
    chosen, notes = _choose(numbers, cells.table.columns, clock, options)
    rows = np.arange(len(cells.lines))
    times_s = clock.times_s if clock else rows / (options.rate or ASSUMED_RATE_HZ)
    by = matching(filter(None, [options.split]), cells.table.columns)[:1]
    if by:
        chosen = split_by(cells.table[by[0]], {n: c for n, c in chosen.items() if n not in by})
    if len(chosen) > MAX_LEARNED:
        raise InputError(_too_many(len(chosen)))
    settled = {
        *by,
        *matching(options.ignore, cells.table.columns),
        *(clock.others if clock else ()),
    }
    labels = [column for column in cells.table if column.name not in settled]
    refuse_turns(labels, set(numbers.others), chosen, times_s)
    if clock:
        times_s, told = (times_s, []) if by else _spread(times_s, numbers)
        ticks = schedule(times_s, cells, options.rate, options.gap)
        how = f"Time is {clock.columns[0]}, {clock.how}. Ticks come at {ticks.rate_hz:g} Hz."
        notes = [how, *told, *notes]
    else:
        ticks = Schedule(options.rate or ASSUMED_RATE_HZ, rows, rows, [])
        notes.insert(
            0,
            f"There is no time column, so gaps cannot be seen, and each row is a tick at "
            f"{ticks.rate_hz:g} Hz{'' if options.rate else ' (assumed; `rate` sets it)'}.",
        )

    dead = {name: _dead(column) for name, column in chosen.items()}
    holes = {name: np.sum(np.isnan(chosen[name]) & ~dead[name]) for name in chosen}
    if counts := listed(f"{name} {count:,}" for name, count in holes.items() if count):
        notes.append(f"An empty cell repeats the value above it: {counts}.")
    if counts := listed(
        f"{name} ({each.sum():,} rows, from {cells.where([each.argmax()])})"
        for name, each in dead.items()
        if each.any()
    ):
        notes.append(f"Nothing is learned or scored where a column is long empty: {counts}.")
    missing = np.column_stack([each[ticks.rows] for each in dead.values()])
    columns = {name: held(column)[ticks.rows] for name, column in chosen.items()}
    spans = {
        name: span for given, span in options.ranges.items() for name in matching([given], columns)
    }
    channels = []
    for name, column in columns.items():
        low, high = spans.get(name) or _range(column)
        if not low < high:
            raise InputError(f"ranges.{name}: {low:g} is not below {high:g}")
        reserved = name.lower() == "time" or name.startswith(_RESERVED)
        channels.append(Channel(f"column {name}" if reserved else name, "", low, high))
    values, signals = list(columns.values()), []
    stretch = ticks.slots - np.arange(len(ticks.slots))
    for channel, column in zip(channels, columns.values(), strict=True):
        for length in TREND_TICKS if options.trends else ():
            values.append(_trend(column, length, stretch))
            reach = np.percentile(np.abs(values[-1]), 98) or np.abs(values[-1]).max() or 1.0
            signals.append(Channel(trend_name(channel.name, length), "", -reach, reach))
    table = np.column_stack(values)
    table[:, : len(channels)][missing] = np.nan
    return Log(
        name=str(path),
        robot=Robot("table", tuple(channels), ()),
        rate_hz=ticks.rate_hz,
        slots=ticks.slots,
        values=table,
        stale=missing & missing.all(axis=1, keepdims=True),
        actions=np.empty((len(ticks.rows), 0)),
        signals=tuple(signals),
        columns={"line": cells.lines[ticks.rows].astype(np.float64), "time_s": times_s[ticks.rows]},
        notes=[*cells.notes, *numbers.notes, *notes, *ticks.notes],
    )


def listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - NAMES_TOLD} more" if len(every) > NAMES_TOLD else ""
    return ", ".join(every[:NAMES_TOLD]) + more


def _spread(times_s: Vector, numbers: Numbers) -> tuple[Vector, list[str]]:
    """Space out whole rows that share a stamp because the clock is coarser than the sampling."""
    starts = np.flatnonzero(np.diff(times_s, prepend=-np.inf) != 0)
    sparse = np.mean([np.isnan(column).mean() for column in numbers.columns.values()] or 1) > 0.2
    if sparse or not 2 < len(starts) < 0.8 * len(times_s):
        return times_s, []
    counts = np.diff(starts, append=len(times_s))
    steps_s = np.diff(times_s[starts], append=np.nan)
    usual_s = np.nanmedian(steps_s)
    follows = (steps_s / usual_s > 0) & (steps_s / usual_s <= GAP_STEPS)
    step_s = np.repeat(np.where(follows, steps_s, usual_s), counts)
    within = (np.arange(len(times_s)) - np.repeat(starts, counts)) / np.repeat(counts, counts)
    return times_s + step_s * within, ["Rows that share a time are spread evenly up to the next."]


def _choose(
    numbers: Numbers, names: list[str], clock: clocks.Clock | None, options: LearnOptions
) -> tuple[dict[str, Vector], list[str]]:
    """Give the columns to learn, and notes on why the others are left out."""
    wanted, ignored = set(matching(options.columns, names)), set(matching(options.ignore, names))
    chosen: dict[str, Vector] = {}
    left_out: dict[str, list[str]] = {}
    for name in names:
        column = numbers.columns.get(name)
        if clock and name in clock.columns:
            continue
        if name in ignored or (wanted and name not in wanted):
            why = "as asked"
        elif column is None:
            why = numbers.others[name]
        elif np.nanmin(column) == np.nanmax(column):
            why = "constant"
        elif not wanted and clock and name in clock.others:
            why = "another clock"
        elif not wanted and clocks.is_steady(column):
            why = _STEADY
        else:
            chosen[name] = column
            continue
        left_out.setdefault(why, []).append(name)
    if (varying := len(chosen) + len(left_out.get(_STEADY, ()))) > MAX_LEARNED:
        raise InputError(_too_many(varying))
    notes = [f"Left out: {listed(names)} ({why})." for why, names in left_out.items()]
    if not chosen:
        raise InputError(" ".join(["there is no column to learn.", *notes]))
    return chosen, notes


def _too_many(count: int) -> str:
    return (
        f"{count:,} columns vary, more than the limit of {MAX_LEARNED} columns to learn; choose "
        "some with --set columns=PATTERN"
    )


def _dead(column: Vector) -> np.typing.NDArray[np.bool_]:
    """Mark the empty cells of each stretch that is far longer than the column's usual wait."""
    heard = ~np.isnan(column)
    stretch = np.cumsum(heard)
    lengths = np.bincount(stretch)
    usual = np.percentile(lengths[1:-1], 90, method="lower") if len(lengths) > 2 else 1
    dead: np.typing.NDArray[np.bool_] = (lengths[stretch] > GAP_STEPS * usual) & ~heard
    return dead


def _range(column: Vector) -> tuple[float, float]:
    least, low, high, most = np.percentile(
        column, [0, OUTLYING_PERCENT, 100 - OUTLYING_PERCENT, 100]
    ).tolist()
    if 0 < OUTLYING_WIDTHS * (high - low) < most - least:
        return low, high
    return least, most if most > least else least + max(abs(least), 1.0)


def _trend(column: Vector, ticks: int, stretch: np.typing.NDArray[np.int64]) -> Vector:
    """Give how far each value is from the fading mean of the last `ticks`, within its stretch."""
    mean = pl.col("value").ewm_mean(alpha=1 / ticks, adjust=False).over("stretch")
    frame = pl.DataFrame({"value": column, "stretch": stretch})
    return frame.select(pl.col("value") - mean).to_series().to_numpy()
