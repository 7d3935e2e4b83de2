"""Numbering the codes of a node's rows from 0 again, without sorting.

A node of 50 rows may hold codes scattered up to 400,000. Ranks keep their order and are few, so
that the buckets that come next are few too. Some ranks may be unused.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import count_ones
from mlassess.forest.table import CodedTable, level
from mlassess.forest.workspace import MOST_UNUSED, Bitset, Entries

ONE = np.uint64(1)


@inlined
def list_entries(row_codes: Array, column: Entries) -> int:
    """Fill `column` from the codes of a node's rows, and return its number of entries."""
    # Any of the node's codes would be correct here, and the commonest saves the most work.
    first, middle, last = row_codes[0], row_codes[len(row_codes) >> 1], row_codes[-1]
    common = first if first == last else min(first, middle, last)
    n_kept = np.uint64(0)
    for place in range(len(row_codes)):
        # Write always and advance sometimes: an `if` here would be mispredicted often.
        code = row_codes[place]
        column.codes[n_kept] = code
        column.places[n_kept] = place
        n_kept += np.uint64(code != common)
    column.codes[n_kept] = common
    return int64(n_kept) + 1


@inlined
def code_range(codes: Array) -> tuple[int, int]:
    lowest = highest = codes[0]
    for entry in range(len(codes)):
        lowest = min(lowest, codes[entry])
        highest = max(highest, codes[entry])
    return int64(lowest), int64(highest)


@inlined
def rank(codes: Array, lowest: int, highest: int, bitset: Bitset, ranks: Array) -> int:
    """Fill `ranks` by whichever way is cheapest, and return the highest rank plus 1."""
    span = highest - lowest + 1
    # Unused ranks cost less to walk than to remove, unless their buckets would take much memory.
    if span <= len(codes) + min(len(codes), MOST_UNUSED):
        for entry in range(len(codes)):
            ranks[entry] = codes[entry] - lowest
        return span
    if span <= 64:
        return _rank_in_word(codes, lowest, ranks)
    return _rank_in_bitset(codes, lowest, highest, bitset, ranks)


@inlined
def rank_by_threshold(
    table: CodedTable, feature: int, codes: Array, threshold: float, ranks: Array
) -> int:
    """For a random split, which may cut in one place only: 0 up to it, 1 above and 2 for NaN."""
    for entry in range(len(codes)):
        value = level(table, feature, int64(codes[entry]))
        ranks[entry] = int64(value > threshold) + 2 * int64(np.isnan(value))
    return 3


@inlined
def _rank_in_word(codes: Array, lowest: int, ranks: Array) -> int:
    """Set a bit for each code. A code's rank is then the number of bits below its own."""
    word = np.uint64(0)
    for entry in range(len(codes)):
        word |= _bit(codes[entry] - lowest)
    for entry in range(len(codes)):
        ranks[entry] = count_ones(word & (_bit(codes[entry] - lowest) - ONE))
    return count_ones(word)


@inlined
def _rank_in_bitset(codes: Array, lowest: int, highest: int, bitset: Bitset, ranks: Array) -> int:
    """The same over many words, visiting only those that the summary says are in use."""
    words, summary, ones_before, occupied = bitset
    for entry in range(len(codes)):
        code = codes[entry]
        words[code >> 6] |= _bit(code)
        summary[code >> 12] |= _bit(code >> 6)
    n_ranks = n_occupied = 0
    for group in range(lowest >> 12, (highest >> 12) + 1):
        unvisited = summary[group]
        summary[group] = 0
        while unvisited:
            below = (unvisited - ONE) & ~unvisited
            index = np.uint32(64 * group + count_ones(below))
            unvisited &= unvisited - ONE
            ones_before[index] = n_ranks
            n_ranks += count_ones(words[index])
            occupied[n_occupied] = index
            n_occupied += 1
    for entry in range(len(codes)):
        code = codes[entry]
        ranks[entry] = ones_before[code >> 6] + count_ones(words[code >> 6] & (_bit(code) - ONE))
    for visited in range(n_occupied):
        words[occupied[visited]] = 0
    return n_ranks


@inlined
def _bit(position: int) -> np.uint64:
    return ONE << np.uint64(position & 63)
