"""Clusters of rows that lie close together: near copies, readings of one thing, nearby places."""

from bisect import bisect_left

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Indices, Mask

_NEIGHBOURS, _DIMENSIONS = 6, 12
_LARGEST = 0.06  # of the rows
_SLACK = 2.0  # of the search; a near copy is still found, and many times sooner
_FAR = 4.0  # standard deviations
_STRAIGHT = 0.9999  # a cosine


def neighbour_groups(table: pd.DataFrame) -> Indices:
    """(rows,) codes: single linkage, up to the distance at which a cluster would grow too large."""
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    points, size = _points(table), len(table)
    count = min(_NEIGHBOURS + 1, size)
    distances, others = KDTree(points).query(points, range(1, count + 1), eps=_SLACK)
    rows = np.broadcast_to(np.arange(size)[:, None], others.shape)

    def within(radius: float) -> Indices:
        near = distances <= radius
        links = coo_matrix((np.ones(near.sum()), (rows[near], others[near])), (size, size))
        return np.asarray(connected_components(links, directed=False)[1], np.intp)

    radii = np.quantile(distances, np.linspace(0, 1, 129)).tolist()
    most = max(2, _LARGEST * size)
    too_far = bisect_left(radii, True, 1, key=lambda one: np.bincount(within(one)).max() > most)
    return within(radii[too_far - 1])


def _points(table: pd.DataFrame) -> Floats:
    """(rows, dimensions): the standardised columns, or their first principal components."""
    columns = [np.zeros(len(table))]
    for _, column in table.items():
        values = column if column.dtype.kind == "f" else column.factorize(sort=True)[0]
        values = np.asarray(values, float)
        if column.nunique() > 1 and (column.dtype.kind in "fM" or values.max() < len(table) / 2):
            values = values / np.nanmax(np.abs(values))
            scaled = (values - np.nanmean(values)) / np.nanstd(values)
            columns.append(np.nan_to_num(scaled).clip(-_FAR, _FAR))
    points = np.column_stack(columns[1:] or columns)
    if points.shape[1] <= _DIMENSIONS:
        return points
    directions = np.linalg.svd(points[:: 1 + len(points) // 2000], full_matrices=False)[2]
    return np.asarray(points @ directions[:_DIMENSIONS].T)


def interpolated_rows(table: pd.DataFrame, classes: Indices) -> Mask:
    """(rows,): which lie on the line between two neighbours of their class.

    Only in three or more columns of finely graded numbers does that hardly happen by chance.
    """
    from scipy.spatial import KDTree

    fine = table.select_dtypes("float").iloc[:, :_DIMENSIONS]
    fine = fine.loc[:, fine.nunique() > len(table) / 4]
    points = _points(fine)
    if len(table) <= 2 * _NEIGHBOURS or np.linalg.matrix_rank(points, 0.1 * len(table) ** 0.5) < 3:
        return np.zeros(len(table), bool)
    others = KDTree(points).query(points, range(2, 2 * _NEIGHBOURS), eps=_SLACK)[1]
    steps = points[others] - points[:, None]
    steps *= (classes[others] == classes[:, None])[:, :, None]
    directions = steps / np.maximum(np.linalg.norm(steps, axis=2, keepdims=True), 1e-12)
    cosines = directions @ directions.transpose(0, 2, 1)
    return np.asarray(cosines.min(axis=(1, 2)) < -_STRAIGHT)
