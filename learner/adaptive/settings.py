"""The adaptive method's experts and constants."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

from learner.errors import LearnerError, whole
from learner.kernels.engine import Settings

# Those that learn from all signals at once come last, because not every question has them.
EXPERTS = ("persistence", "mean", "autoregression", "td", "td_residual", "rls", "rls_change")
PERSISTENCE, MEAN, AUTOREGRESSION, TD, TD_RESIDUAL, RLS, RLS_CHANGE = range(len(EXPERTS))
N_EXPERTS = len(EXPERTS)


@dataclass(frozen=True)
class AdaptiveSettings(Settings):
    """The constants. h = 1 / (1 - gamma) is a question's time scale, in ticks.

    Attributes:
        span: how wide a signal's range is expected to be, at least. With 0, units do not matter.
        margin: how far from the reading an expert may answer outside the range seen, as its share.
        memory: the ticks that the running mean and the regressions remember.
        spacing: the regressions see fading means over 1, spacing, spacing^2 and spacing^3 ticks.
        ridge: how hard the regressions' weights are pulled toward 0.
        rls_signals: how many signals, the first asked about, the RLS experts learn from and for.
        novelty: after n active ticks, a feature's step size is alpha (1 + novelty / (4 + n)).
        window: the mixture remembers the experts' errors for window + h ticks; see `mixture.pace`.
        sharpness: an expert's weight falls with this power of its squared error, in steps of 0.5.
        pooling: the power of the prior, which is the expert's mean weight in like questions.
        without: the names of experts to leave out of the mixture, for ablations.
    """

    span: float = 1.0
    margin: float = 0.25
    memory: float = 10_000.0
    spacing: float = 2.5
    ridge: float = 0.15
    rls_signals: int = 64
    novelty: float = 2000.0
    window: float = 40.0
    sharpness: float = 1.5
    pooling: float = 0.8
    without: tuple[str, ...] = ()

    def rule(self) -> Any:
        """The settings as kernels take them."""
        used = [name not in self.without for name in EXPERTS]
        return np.array([(*(getattr(self, name) for name in _NUMBERS), used)], _RULE)


_LIMITS: dict[str, tuple[float, float]] = {
    "span": (0, 1e12),
    "margin": (0, 1e6),
    "memory": (10, 1e6),  # float32 sums lose what is added to them beyond this
    "spacing": (1, 100),
    "ridge": (1e-4, 1e6),
    "rls_signals": (0, 1024),
    "novelty": (0, 1e9),
    "window": (1, 1e6),
    "sharpness": (0, 7),
    "pooling": (0, 1),
}
CONSTANTS = tuple(_LIMITS)
_WHOLE = {field.name for field in fields(AdaptiveSettings) if field.type is int}
_NUMBERS = ("alpha", "lam", *CONSTANTS)
_RULE = np.dtype(
    [(name, "i8" if name in _WHOLE else "f8") for name in _NUMBERS] + [("used", "f4", N_EXPERTS)],
    align=True,
)


def with_constants(common: Settings, given: Mapping[str, Any]) -> Settings:
    """Return a method's settings, or refuse a constant that it does not have or cannot use."""
    known = [*CONSTANTS, "without"]
    for name in given:
        if name not in known:
            close = get_close_matches(name.lower(), [*known, "beta", "threads"], 1)
            hint = f"did you mean {close[0]}?" if close else f"adaptive has {', '.join(known)}"
            raise LearnerError(f"there is no option {name!r}; {hint}")
        if common.method != "adaptive":
            raise LearnerError(f"{name} is an option of adaptive, not of {common.method}")
    if common.method != "adaptive":
        return common
    return AdaptiveSettings(**asdict(common), **{k: _checked(k, v) for k, v in given.items()})


def _checked(name: str, value: Any) -> Any:
    if name == "without":
        return _left_out(value)
    least, most = _LIMITS[name]
    if name in _WHOLE:
        return whole(name, value, int(least), int(most))
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise LearnerError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    if name == "sharpness" and float(value) % 0.5:
        raise LearnerError(f"sharpness must be a multiple of 0.5, not {value!r}")
    return float(value)


def _left_out(value: Any) -> tuple[str, ...]:
    names = list(value) if isinstance(value, list | tuple | set) else [value]
    for name in names:
        if name not in EXPERTS:
            raise LearnerError(f"without: there is no expert {name!r}, only {', '.join(EXPERTS)}")
    if set(names) >= set(EXPERTS[:RLS]):
        raise LearnerError(f"without: one of {', '.join(EXPERTS[:RLS])} must be left")
    return tuple(name for name in EXPERTS if name in names)
