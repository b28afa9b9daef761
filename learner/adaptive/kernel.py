"""One tick of the adaptive method, on blocks.

Each half of a block's rows holds the weights of one TD expert. They share a dutch trace, which
does not pile up on features that stay active:

    e     = rho (gamma lambda e + share max(1 - gamma lambda alpha e . x, 0) size x)
    share = min(1, (1 + gamma) / (2 alpha size . x))
    theta += alpha delta e

`share` keeps a step from going all the way to one noisy target: at gamma 0, it goes half way.

Steps that large favour the last of the states that share some features, which is a bias. Other
experts make up for it, except in a return that can end, which only the features can foretell. So
with a continuation, novelty may take a step only a third as far.
"""

import numpy as np

from learner.adaptive import experts, mixture, rls, steps
from learner.adaptive.record import NAN, WIDTH
from learner.adaptive.settings import N_EXPERTS, RLS, TD
from learner.inputs import LARGEST_SIGNAL, discount_at, gather_cumulants
from learner.jit import Array, as_rows, kernel, part
from learner.kernels.blocks import (
    BEFORE,
    CUMULANT,
    N_VECTORS,
    STEP,
    TRACE_DOT,
    VALUE,
    add_trace,
    move,
    scale_trace,
)
from learner.kernels.changes import STARTED
from learner.kernels.lanes import LANES
from learner.kernels.td import OUTCOME, PLACE, SIGNAL, watch
from learner.novelty import BASELINE_TICKS, WINDOW_TICKS, observe

NO_RLS = -1
_LEVEL, _ANSWER = TRACE_DOT, BEFORE  # rows that this method has no other use for
_LARGEST_RATIO = 1e3  # outside the blocks, where sums must stay finite


@kernel
def advance(
    settings: Array,
    blocks: Array,
    pool: Array,
    weights: Array,
    g: Array,
    left: Array,
    epoch_at: Array,
    wiring: Array,
    health: Array,
    clocks: Array,
    features: Array,
    last_active: Array,
    visits: Array,
    uses: Array,
    transitions: Array,
    records: Array,
    scratches: Array,
    sources: Array,
    shared: Array,
    rls_traces: Array,
    rls_starts: Array,
    rls_pool: Array,
    active: Array,
    signals: Array,
    learn: bool,
    predictions: Array,
    room: int,
    starts_tick: bool,
    first_block: int,
    end_block: int,
) -> int:
    """As `learner.kernels.td.advance`."""
    rule, clock, scratch = settings[0], clocks[0], scratches[first_block]
    alpha, lam, rls_lam = rule["alpha"], rule["lam"], rule["lam"] ** (1 / 3)
    if starts_tick:
        status = steps.start_tick(
            rule, clock, features, last_active, visits, active, uses, learn, room
        )
        if status != STARTED:
            return status
        if len(sources):
            follows = blocks[0]["pending"] != 0
            rls.start_tick(rule, records, scratch, sources, shared, signals, learn, follows)
    total, x = uses[len(uses) - 1]["size"], shared[rls.X]
    for b in range(first_block, end_block):
        block, tick = blocks[b], transitions[b]
        first, count, half = block["first"], block["count"], block["width"] // 2
        rows = as_rows(pool, block["start"], N_VECTORS + left.shape[1], block["width"])
        level, cumulant = rows[_LEVEL, :count], rows[CUMULANT, :count]
        rho = _begin(rule, block, tick, wiring, signals, learn, level, cumulant)

        scale_trace(block, rows, left[b], rho)
        behind = alpha * (block["a"] * tick["total"] + block["b"] * block["gx"])
        move(block, rows, weights, g[b], left[b], epoch_at[b], clock, features, visits)
        ahead = alpha * (block["a"] * total + block["b"] * block["gx"])
        # Neither the last tick's prediction nor this one's may move by more than the error.
        gain = 1 / max(behind, ahead, 1.0)
        kept, halves = mixture.pace(rule, tick, float(block["gamma"]))
        decay, rls_gain, rls_ahead = tick["discount"] * lam, 0.0, 0.0
        if tick["has_rls"]:
            trace, before = rls_traces[b, 0], rls_traces[b, 1]
            rls_behind, rls_ahead = rls.advance_trace(shared, trace, before, tick["carried"])
            rls_gain = tick["rho"] / max(tick["rho"] * max(rls_behind, rls_ahead), 1.0)
            tick["carried"] = tick["discount"] * rls_lam * min(rho, 1.0)

        for at in range(0, count, WIDTH):
            number, used = tick["record"] + at // WIDTH, min(WIDTH, count - at)
            record, n = records[number], (used + LANES - 1) & -LANES
            for i in range(n):
                scratch["level"][i] = scratch["cumulant"][i] = NAN
            _copy(level[at : at + used], scratch["level"])
            _copy(cumulant[at : at + used], scratch["cumulant"])
            experts.simple(rule, tick, record, scratch, n)
            for k in range(2):
                start = k * half + at
                value, learned = scratch["value"][TD + k], rows[VALUE, start:]
                for i in range(used):
                    value[i] += learned[i]
                step = rows[STEP, start : start + used]
                experts.correct(tick, record, scratch, TD + k, gain, ahead, step)
            errors = scratch["error"][TD, :used]
            observe(errors, health, first + at, WINDOW_TICKS, BASELINE_TICKS)
            if rls_starts[number] != NO_RLS:
                for k in range(2):
                    own = as_rows(rls_pool, rls_starts[number] + k * len(x) * n, len(x), n)
                    step = record["rls_step"][k, :n]
                    rls.predict(own, rls_traces[b, 1], step, x, scratch["value"][RLS + k])
                    experts.correct(tick, record, scratch, RLS + k, rls_gain, rls_ahead, step)
            n_experts = RLS if rls_starts[number] == NO_RLS else N_EXPERTS
            experts.answer(rule, tick, record, scratch, n, used, n_experts, kept, halves)
            _copy(scratch["answer"][:used], rows[_ANSWER, at:])

        add_trace(block, rows, alpha, total)
        largest = (1 + tick["usual"]) / 2
        if not tick["centred"]:
            largest = min(max(largest / 3, alpha * len(active)), largest)
        share = min(largest / (alpha * total), 1.0)
        block["a"] = decay * block["a"] + share * max(1 - decay * ahead, 0.0)
        block["b"] *= decay
        block["pending"], tick["total"] = 1, total

        answers, place = rows[_ANSWER, :count], wiring[PLACE, first:]
        ticks = max(1 / (1 - tick["usual"]), min(1 / (1 - block["gamma"]), clock["tick"]))
        watch(health, first, level, answers, ticks)
        for i in range(count):
            predictions[np.uint32(place[i])] = answers[i]
    return STARTED


@part
def _begin(
    rule: Array,
    block: Array,
    tick: Array,
    wiring: Array,
    signals: Array,
    learn: bool,
    level: Array,
    cumulant: Array,
) -> float:
    """Describe the transition into this tick, and return its importance ratio.

    `level` is the cumulant as it would be at the usual discount.
    """
    discount = discount_at(signals, float(block["gamma"]), int(block["continuation"]))
    rho = 1.0 if block["ratio"] < 0 else signals[block["ratio"]]
    usable = learn and block["pending"] and discount == discount and 0 < rho < LARGEST_SIGNAL
    rho, discount = (rho, discount) if usable else (0.0, 0.0)
    tick["learn"], tick["follows"] = learn, block["pending"]
    tick["discount"], tick["rho"] = discount, min(rho, _LARGEST_RATIO)
    tick["centred"] = block["continuation"] < 0
    if tick["centred"]:
        tick["usual"] = block["gamma"]
    elif usable:
        tick["count"] += 1
        tick["usual"] += (discount - tick["usual"]) / min(tick["count"] + 1, rule["memory"])
    signal, outcome = wiring[SIGNAL, block["first"] :], wiring[OUTCOME, block["first"] :]
    has_outcomes = block["has_outcomes"] != 0
    gather_cumulants(signals, signal, outcome, has_outcomes, float(tick["usual"]), level)
    if usable and tick["centred"]:
        _copy(level, cumulant)
    else:
        discount = discount if usable else np.nan
        gather_cumulants(signals, signal, outcome, has_outcomes, discount, cumulant)
    return rho


@part
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]
