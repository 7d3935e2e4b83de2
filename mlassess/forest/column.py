"""The exact search of one feature in a node of any size: read, rank, then try every cut."""

import numpy as np

from mlassess.forest import chance, gini, ranking, squared_error
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.problem import Cut, OpenNode, no_cut
from mlassess.forest.settings import Rules
from mlassess.forest.table import CodedTable, level, read_codes
from mlassess.forest.workspace import Workspace


@inlined
def search(
    table: CodedTable,
    feature: int,
    rules: Rules,
    node: OpenNode,
    by_gini: bool,
    work: Workspace,
    to_beat: float,
) -> tuple[bool, Cut]:
    """Whether the feature varies in the node, and its best cut if that gains over `to_beat`."""
    best, missing = no_cut(), table.features[feature]["missing_code"]
    row_codes = work.row_codes[: len(node.rows)]
    read_codes(table, feature, node.rows, row_codes)
    work.last_read[0] = feature
    lowest, highest = ranking.code_range(row_codes)
    if lowest == highest:
        return False, best

    n_entries = ranking.list_entries(row_codes, work.column)
    codes, ranks = work.column.codes[:n_entries], work.column.ranks[:n_entries]
    threshold = np.nan
    if rules.random_splits:
        top = _highest_code(codes, codes, highest, missing)
        low, high = level(table, feature, lowest), level(table, feature, top)
        threshold = chance.draw_threshold(low, high, work.random_state)
        n_ranks = ranking.rank_by_threshold(table, feature, codes, threshold, ranks)
    else:
        n_ranks = ranking.rank(codes, lowest, highest, work.bitset, ranks)

    # NaN has the top rank, so it goes right. If the node has any, try it at the bottom too.
    for missing_left in range(2 if highest == missing else 1):
        if missing_left:
            for entry in range(n_entries):
                ranks[entry] = 0 if codes[entry] == missing else ranks[entry] + 1
        if by_gini:
            gain, cut = gini.best_cut(work, n_entries, n_ranks, node, rules.min_leaf, to_beat)
        else:
            gain, cut = squared_error.best_cut(
                work.column, n_entries, n_ranks, node, rules.min_leaf, to_beat, work.buckets
            )
        if cut >= 0:
            last_left = _highest_code(codes, ranks, cut, missing)
            best, to_beat = Cut(feature, gain, last_left, missing_left == 1, threshold), gain
    return True, best


@inlined
def _highest_code(codes: Array, ranks: Array, cut: int, missing: int) -> int:
    """Among the entries ranked up to `cut`, NaN aside; -1 if there is none."""
    highest = np.int32(-1)
    for entry in range(len(codes)):
        code = np.int32(codes[entry])
        counts = (ranks[entry] <= np.uint32(cut)) & (code != np.int32(missing))
        highest = max(highest, code if counts else np.int32(-1))
    return int64(highest)
