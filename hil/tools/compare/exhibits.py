"""The tables and plots of a comparison, worst first."""

import math
from collections.abc import Mapping, Sequence

from hil.exhibits import Plot, Table, series
from hil.tools.compare.gaps import QUANTILES, ChannelGap, Side
from hil.units import show

CHANNELS_DRAWN = 3  # by each of the two gaps

Pairs = Mapping[str, tuple[float, float]]
"""A's value and B's, by name; NaN where one has none."""


def worst_first(gap: float) -> float:
    return -math.inf if math.isnan(gap) else -gap


def channel_table(gaps: Sequence[ChannelGap]) -> Table:
    return Table(
        title="Channels",
        header=["channel", "distribution", "spectrum", "mean A", "mean B", "std A", "std B"],
        rows=[
            [
                gap.channel.name,
                _shown(round(gap.distribution, 3)),
                _shown(round(gap.spectrum, 1), "dB"),
                *map(_shown, (*map(_mean, (gap.a, gap.b)), gap.a.std, gap.b.std)),
            ]
            for gap in sorted(gaps, key=lambda gap: worst_first(gap.distribution))
        ],
        caption=(
            "Distribution is how far A's readings must move on average to become B's, in standard "
            "deviations (the earth mover's distance). Spectrum is how much their power differs, as "
            "a root mean square over the frequency bands. For both, 0 is no gap."
        ),
    )


def timing_table(pairs: Pairs, ratios: Mapping[str, float]) -> Table:
    return Table(
        title="Timing",
        header=["timing", "B / A", "A", "B"],
        rows=[
            [name, _shown(ratios[name]), *(_shown(value, "s") for value in pairs[name])]
            for name in sorted(pairs, key=lambda name: worst_first(ratios[name]))
        ],
        caption="Lateness and latency exist only on a wall clock.",
    )


def metric_table(pairs: Pairs, changes: Mapping[str, float], units: Mapping[str, str]) -> Table:
    return Table(
        title="Metrics",
        header=["metric", "change", "A", "B"],
        rows=[
            [
                name,
                _shown(changes[name], "fraction"),
                *(_shown(value, units.get(name, "")) for value in pairs[name]),
            ]
            for name in sorted(
                pairs, key=lambda name: (math.isnan(changes[name]), -abs(changes[name]))
            )
        ],
        caption="The change is B less A, as a share of the larger value.",
    )


def channel_plots(gaps: Sequence[ChannelGap]) -> list[Plot]:
    worst = {
        gap.channel.name: gap
        for measure in ("distribution", "spectrum")
        for gap in sorted(gaps, key=lambda gap: worst_first(getattr(gap, measure)))[:CHANNELS_DRAWN]
    }
    plots = []
    for name, gap in worst.items():
        sides = {"A": gap.a, "B": gap.b}
        plots += [
            Plot(
                title=f"{name}: distribution",
                x_label=gap.channel.unit,
                y_label="share of ticks below (%)",
                series=[series(k, side.quantiles, 100 * QUANTILES) for k, side in sides.items()],
            ),
            Plot(
                title=f"{name}: spectrum",
                x_label="frequency (Hz)",
                y_label="power density",
                series=[series(k, side.frequencies_hz, side.density) for k, side in sides.items()],
                log_y=True,
            ),
        ]
    return plots


def _mean(side: Side) -> float:
    """Round off what is far below the spread, so that a mean of about 0 reads as 0."""
    if not 0 < side.std < math.inf:
        return side.mean
    return round(side.mean, 3 - math.floor(math.log10(side.std))) + 0.0


def _shown(value: float, unit: str = "") -> str:
    return "-" if math.isnan(value) else show(value, unit)
