"""The adaptive method as its documentation states it: float64, dense, one question at a time.

It leaves out only what keeps float32 finite. Like questions are taken to fit in one record.
"""

import numpy as np

from learner.adaptive.settings import EXPERTS

TINY = 1e-32


class History:
    """One signal's past. Values are relative to `origin`."""

    def __init__(self, settings, centred=True):
        self.s, self.centred = settings, centred
        self.origin = self.reading = self.mean = self.low = self.high = 0.0
        self.count = self.outliers = 0
        self.inputs = np.zeros(5)

    def read(self, level, learn, follows):
        """Return whether the reading can be learned from, and its excess."""
        s, last, starts, excess = self.s, self.reading, False, 0.0
        known, outlier = abs(level) <= 1e30, False
        if known:
            given, reach = level - self.origin, max(self.high - self.low, s.span)
            plausible = np.clip(given, self.low - reach, self.high + reach)
            outlier = plausible != given and self.count > 0
            starts = self.count == 0 or (
                self.count == 1 and outlier and self.outliers < 2 and learn
            )
            if starts:
                self.origin, self.count = level * self.centred, 0
                self.reading = self.mean = self.low = self.high = level - self.origin
            else:
                self.reading = given if self.outliers else plausible
                excess = given - self.reading
            if learn:
                self.count = min(self.count + 1, s.memory)
                self.mean += (self.reading - self.mean) / self.count
                self.low, self.high = min(self.low, self.reading), max(self.high, self.reading)
        self.outliers = self.outliers + 1 if outlier else 0
        memories = np.minimum(s.spacing ** np.arange(4), max(self.count - 1, 1))
        fading = (1 - 1 / memories) * self.inputs[:4] + (self.reading - last)
        self.inputs = np.append(fading * (follows and not starts), self.reading - self.mean)
        return known and not starts, excess


class Gains:
    """The features of the RLS experts, and their gains."""

    def __init__(self, settings, sources):
        self.s, self.sources = settings, sources
        self.histories = [History(settings) for _ in sources]
        self.largest = np.zeros((len(sources), 4))
        self.x = self.gain = np.zeros(4 * len(sources) + 1)
        self.p = np.eye(len(self.x)) / settings.ridge

    def step(self, signals, learn, follows):
        s, self.x_before, self.gain_before = self.s, self.x, self.gain
        for history, source in zip(self.histories, self.sources, strict=True):
            history.read(signals[source], learn, follows)
        inputs = np.array([history.inputs[1:] for history in self.histories])
        size = np.maximum(self.largest, np.abs(inputs))
        width = np.maximum([[max(h.high - h.low, s.span)] for h in self.histories], size)
        x = self.x = np.append(inputs / np.sqrt(size * width + TINY), 1)
        self.gain = 0 * x
        if learn:
            self.largest = size
            self.p += np.diag(1 / s.ridge - np.diag(self.p)) / s.memory
            self.gain = self.p @ x / (1 + x @ self.p @ x)
            self.p -= np.outer(self.gain, x @ self.p)


class Answerer:
    """One question's experts, in the order of `EXPERTS`."""

    def __init__(self, settings, question, n_gains):
        self.s, self.q = settings, question
        self.history = History(settings, question.continuation is None)
        self.usual, self.n_discounts = question.gamma if self.history.centred else 0.0, 0
        self.a, (self.z, self.b, self.w) = np.zeros((5, 5)), np.zeros((3, 5))
        self.theta, self.e = np.zeros((2, settings.n_features)), np.zeros(settings.n_features)
        self.rls, self.rls_e = np.zeros((2, n_gains)), np.zeros(n_gains)
        self.used = np.array([name not in settings.without for name in EXPERTS])
        self.weight, self.loss = self.used / self.used.sum(), np.full(7, TINY)
        self.value, self.unclipped, self.u = np.zeros(7), np.zeros(4), np.zeros(7)
        self.answer = self.gain = self.carried = 0.0

    def step(self, tick, signals, votes):
        s, q, history = self.s, self.q, self.history
        gamma = q.gamma * (1.0 if q.continuation is None else signals[q.continuation])
        rho = 1.0 if q.ratio is None else signals[q.ratio]
        if not (tick.learning and tick.follows and np.isfinite([gamma, rho]).all() and rho):
            gamma = rho = 0.0
        elif not history.centred:
            self.n_discounts += 1
            self.usual += (gamma - self.usual) / min(self.n_discounts + 1, s.memory)
        h, before = 1 / (1 - self.usual), history.inputs
        r, z = signals[q.signal], 0.0 if q.outcome is None else signals[q.outcome]
        known, excess = history.read(r + z / h, tick.learning, tick.follows)
        r = (history.reading if history.centred else r + (1 - gamma) * z) if known and rho else None

        persistence, mean = h * history.reading, h * history.mean
        low, high = min(history.low, history.reading), max(history.high, history.reading)
        reach = s.margin * (high - low)
        bounds = h * min(low, history.reading - reach), h * max(high, history.reading + reach)
        bounds = bounds if history.centred else (-np.inf, np.inf)
        self.regress(before, r, gamma, rho, persistence, h)
        own = np.clip(persistence + self.w @ history.inputs, *bounds)
        bases = np.array([mean * history.centred, own, mean, persistence])
        self.learn_by_td(tick, bases, bounds, r, gamma, rho)
        value = np.array([persistence, mean, own, *np.clip(self.unclipped, *bounds)])
        self.mix(value, r, gamma, rho, h, votes)
        self.value, self.answer = value, self.weight @ value
        return h * history.origin + self.answer + excess

    def regress(self, f, r, gamma, rho, persistence, h):
        if r is None:
            self.z = np.zeros(5)
            return
        kept, now = 1 - 1 / self.s.memory, self.history.inputs
        self.b = kept * self.b + rho * (r + gamma * persistence - self.value[0]) * (self.z + f)
        self.z = kept * gamma * min(rho, 1) * (self.z + f)
        self.a = kept * self.a + rho * np.outer(f, f)
        usual = (np.diag(self.a) + now**2) / max(self.history.count - 1, 1)
        ridge = self.s.ridge * (h * usual + now**2)
        self.w = np.linalg.solve(self.a + np.diag(ridge + TINY), self.b)

    def learn_by_td(self, tick, bases, bounds, r, gamma, rho):
        s, gains = self.s, tick.gains

        def values():
            return bases + np.append(self.theta @ tick.x, self.rls @ gains.x)

        self.e *= rho
        left = np.clip(1 - self.carried * self.rls_e @ gains.x_before, 0, 1)
        self.rls_e = self.carried * self.rls_e + left * gains.gain_before
        if r is not None:
            delta = r + gamma * np.clip(values(), *bounds) - self.unclipped
            overlap = s.alpha * max(self.e @ tick.x_before, self.e @ tick.x)
            self.theta += s.alpha * np.outer(delta[:2], self.e) / max(overlap, 1)
            overlap = rho * max(self.rls_e @ gains.x_before, self.rls_e @ gains.x)
            self.rls += rho * np.outer(delta[2:], self.rls_e) / max(overlap, 1)
        self.unclipped, self.carried = values(), gamma * s.lam ** (1 / 3) * min(rho, 1)
        self.e *= gamma * s.lam
        sized = tick.sizes * tick.x
        largest = (1 + self.usual) / 2
        if not self.history.centred:
            largest = np.clip(s.alpha * tick.x.sum(), largest / 3, largest)
        share = 1 / max(s.alpha * sized.sum() / largest, 1)
        self.e += share * max(1 - s.alpha * self.e @ tick.x, 0) * sized

    def mix(self, value, r, gamma, rho, h, votes):
        if r is None:
            self.u, self.gain = np.zeros(7), 0.0
            return
        longest = min(1 / max(1 - self.q.gamma, TINY), self.n_discounts, self.s.memory)
        ticks = self.s.window + max(h, longest)
        kept, evidence = 1 - 1 / ticks, ticks / (self.s.window + h)
        sharpness = min(int(2 * self.s.sharpness * evidence**0.5) / 2, 15.5)
        own = 0.25 + 0.75 / (1 + self.history.count / (2 * h))
        old = own * self.value + (1 - own) * self.answer
        new = own * value + (1 - own) * (self.weight @ value)
        e, d, q = old - self.value, r + gamma * new - old, self.gain + 1
        u = self.u + e
        self.loss = np.maximum(kept * self.loss + rho * (e * e + 2 * d * u + d * d * q), TINY)
        carried = kept * gamma * min(rho, 1)
        self.u, self.gain = carried * (u + d * q), carried * gamma * q
        least = self.loss[self.used].min()
        weight = self.used * votes**self.s.pooling * (least / self.loss) ** sharpness
        self.weight = weight / weight.sum()


class PlainAdaptive:
    def __init__(self, settings, questions):
        self.s, n = settings, settings.n_features
        sources = list(dict.fromkeys(q.signal for q in questions))[: settings.rls_signals]
        self.gains = Gains(settings, sources)
        self.answerers = [Answerer(settings, q, len(self.gains.x)) for q in questions]
        self.x, self.seen, self.sizes = np.zeros((3, n))
        self.tick, self.follows = 0, False

    def reset(self):
        self.follows = False

    def weights(self):
        return np.array([each.theta[0] for each in self.answerers])

    def step(self, active, signals, learn=True):
        self.tick, self.learning = self.tick + 1, learn
        self.x_before, self.x = self.x, np.zeros_like(self.x)
        self.x[active] = 1
        renewed = (self.x > self.x_before) | (self.tick.bit_count() == 1)
        self.sizes = np.where(renewed, 1 + self.s.novelty / (4 + self.seen), self.sizes)
        self.seen += self.x * learn
        self.gains.step(signals, learn, self.follows)
        kinds = [(each.q.gamma, each.q.continuation, each.q.ratio) for each in self.answerers]
        votes = dict.fromkeys(kinds, 1)
        for kind, each in zip(kinds, self.answerers, strict=True):
            votes[kind] = votes[kind] + each.weight
        with np.errstate(invalid="ignore"):
            pairs = zip(kinds, self.answerers, strict=True)
            answers = [each.step(self, signals, votes[kind]) for kind, each in pairs]
        self.follows = True
        return np.array(answers)
