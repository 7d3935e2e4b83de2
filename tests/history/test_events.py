import numpy as np
import pytest

from mlassess.history.events import Events


def draw(rng, n):
    values = rng.normal(size=n) * 10.0 ** rng.integers(-2, 4, n)
    values[rng.random(n) < 0.2] = np.nan
    return rng.integers(-1, 6, n), rng.integers(-20, 20, n), values


def summaries(events, keys, before, since):
    index = Events(*events[:2])
    windows = index.windows(keys, before, since)
    totals = index.totals(events[2])
    lags = [index.lag(events[2], windows, back) for back in (0, 2)]
    sums = [totals.sum(windows), totals.mean(windows), totals.sum(windows.latest(3))]
    return np.column_stack([windows.count, *sums, *lags])


@pytest.mark.parametrize("seed", range(12))
def test_summaries_equal_a_naive_loop(seed):
    rng = np.random.default_rng(seed)
    events = draw(rng, [0, 1, 30, 200][seed % 4])
    keys, before = rng.integers(-1, 8, 60), rng.integers(-25, 25, 60)
    since = before - rng.integers(-2, 30, 60)
    in_order = sorted(zip(*events, strict=True), key=lambda event: event[1])
    expected = []
    for key, end, start in zip(keys, before, since, strict=True):
        values = [value for k, time, value in in_order if k == key >= 0 and start <= time < end]
        known = [value for value in values if not np.isnan(value)]
        mean = sum(known) / len(known) if known else np.nan
        lags = [values[-1 - back] if len(values) > back else np.nan for back in (0, 2)]
        expected.append([len(values), sum(known), mean, np.nansum(values[-3:]), *lags])
    np.testing.assert_allclose(summaries(events, keys, before, since), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_no_later_event_and_no_other_key_changes_one_bit(seed):
    rng = np.random.default_rng(seed)
    events, others = draw(rng, 200), draw(rng, 300)
    key, now = rng.integers(0, 6), rng.integers(-5, 15)
    seen = (events[0] == key) & (events[1] < now)
    unseen = (others[0] != key) | (others[1] >= now)
    others[2][:] *= 1e15
    changed = [
        np.concatenate([new[unseen], old[seen]]) for old, new in zip(events, others, strict=True)
    ]
    query = np.full(10, key), now - np.arange(10), now - 3 * np.arange(10, 0, -1)
    assert summaries(events, *query)[:, 0].any()
    np.testing.assert_array_equal(summaries(changed, *query), summaries(events, *query))
