"""How much slow swings in time add to a variance that was measured over blocks.

A bootstrap takes its blocks as independent. If a swing outlasts a block, neighbours agree, the
blocks spread too little, and they hold fewer degrees of freedom than their number.
"""

from typing import NamedTuple

import numpy as np

from mlassess.array_types import Floats

_SHARES = np.array([0.25, 0.5, 0.75, 0.9, 1.0])  # of a stretch's variance, that a swing makes
_LENGTHS = 6
_LONGEST = 0.25  # of the period; nothing in the period can measure a longer swing
_ODDS_OF_NONE = 4.0  # before the series is seen
_FEWEST_STRETCHES = 8


class Swings(NamedTuple):
    inflation: float  # the true variance over the one that the blocks show
    freedom_kept: float  # the share that is left of the blocks' degrees of freedom
    chance: float  # that there is any swing


NO_SWINGS = Swings(1.0, 1.0, 0.0)


def swings(series: Floats, n_blocks: int) -> Swings:
    """From `series` (stretches,), a score's part in each short stretch of time, in order.

    Each candidate is white noise plus a first-order autoregression of some length and share. One
    short series cannot tell them apart, so they are averaged by how well they fit it.
    """
    from scipy.fft import dct

    n_stretches = len(series)
    if n_stretches < _FEWEST_STRETCHES or n_blocks < 2 or not series.any():
        return NO_SWINGS
    carried, share, prior = _candidates(n_stretches)

    # The cosine coefficients are nearly independent, with the spectrum as their variance (Whittle).
    power = dct(series / np.abs(series).max(), norm="ortho")[1:] ** 2
    cosines = np.cos(np.pi * np.arange(1, n_stretches) / n_stretches)
    spectra = 1 - share + share * (1 - carried**2) / (1 + carried**2 - 2 * carried * cosines)
    misfit = np.log(spectra).sum(axis=1) + len(power) * np.log((power / spectra).sum(axis=1))
    posterior = prior * np.exp((misfit.min() - misfit) / 2)
    posterior /= posterior.sum()

    correlations = share * carried ** np.arange(1, n_stretches)
    of_period = _variance_of_sum(correlations, n_stretches)
    of_block = _variance_of_sum(correlations, n_stretches / n_blocks)
    shown = (n_blocks**2 * of_block - of_period) / (n_blocks - 1)
    slowest = spectra[:, : n_blocks - 1]  # what the spread of the blocks is made of
    freedom = slowest.sum(axis=1) ** 2 / (slowest**2).sum(axis=1)
    return Swings(
        inflation=float(posterior @ (of_period / shown)),
        freedom_kept=float(posterior @ freedom) / (n_blocks - 1),
        chance=float(1 - posterior[0]),
    )


def _candidates(n_stretches: int) -> tuple[Floats, Floats, Floats]:
    """The correlation of a swing from one stretch to the next and its share, both (candidates, 1),
    and the prior (candidates,). The first candidate has no swing.
    """
    lengths = np.geomspace(1, _LONGEST * n_stretches, _LENGTHS)
    carried, share = np.meshgrid(np.exp(-1 / lengths), _SHARES)
    prior = np.append(_ODDS_OF_NONE * share.size, np.ones(share.size))
    return np.append(0, carried)[:, None], np.append(0, share)[:, None], prior


def _variance_of_sum(correlations: Floats, length: float) -> Floats:
    """(candidates,): of `length` stretches in a row, from (candidates, lags from 1)."""
    pairs = np.maximum(0, length - np.arange(1, correlations.shape[1] + 1))
    return length + 2 * correlations @ pairs
