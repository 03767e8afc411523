"""Clusters of features that can stand in for each other, found without looking at the target."""

from collections.abc import Iterator
from itertools import chain, combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ablative.common.arrays import Array, even_sample
from ablative.data.plain import plain_column
from ablative.data.sparse import SparseTable, centred_lengths, finite

THRESHOLDS = (0.8, 0.9, 0.95, 0.99)  # a chain that grows too long is cut at the next one
TWINS = len(THRESHOLDS) - 1  # the greatest strictness
LARGEST_CLUSTER = 20
SAMPLE_ROWS, SAMPLE_CELLS = 5_000, 400_000
BLOCK = 1_000  # columns compared at a time
MOST_LEVELS = 50
FEWEST_FILLED = 30  # rows of a sparse column; rarer words meet in one text by chance
EXPLAINED = 0.95  # the R² from which a column counts as a combination of others
TERM_CORRELATION = 0.7  # partial: a total with a term, given all other columns
Links = tuple[Array, Array, Array]  # from, to, strength


class Components:
    """Which columns are linked, directly or through others, at each of the thresholds.

    Links are merged in as they are found, since n similar columns have n² of them.
    """

    def __init__(self, width: int) -> None:
        self.labels = {threshold: np.arange(width) for threshold in THRESHOLDS}

    def link(self, start: Array, end: Array, strength: Array) -> None:
        """The arguments broadcast, so `strength` may be a block of a matrix."""
        for threshold, labels in self.labels.items():
            strong = strength >= threshold
            if not strong.any():
                return
            new = strong & (labels[start] != labels[end])
            if new.any():
                ends = tuple(np.broadcast_to(labels[side], new.shape)[new] for side in (start, end))
                graph = sparse.coo_array((new[new], ends), shape=(len(labels), len(labels)))
                self.labels[threshold] = connected_components(graph, directed=False)[1][labels]

    def clusters(self, among: Array, strictness: int = 0) -> list[list[int]]:
        labels, clusters = self.labels[THRESHOLDS[strictness]][among], []
        linked = np.bincount(labels)[labels] > 1
        for _, group in pd.Series(among[linked]).groupby(labels[linked]):
            tighter = []
            if len(group) > LARGEST_CLUSTER and strictness + 1 < len(THRESHOLDS):
                tighter = self.clusters(group.to_numpy(), strictness + 1)
            clusters += tighter or [group.tolist()]
        return clusters


def associated_clusters(frame: pd.DataFrame | SparseTable, strictness: int = 0) -> list[list[int]]:
    """Sets of column positions. `strictness` is the position of the first threshold to use."""
    if isinstance(frame, SparseTable):
        return _sparse_clusters(frame, strictness)
    sample = frame.take(
        even_sample(len(frame), max(1_000, min(SAMPLE_ROWS, SAMPLE_CELLS // frame.shape[1])))
    )
    is_number = np.array([dtype.kind in "biufMm" for dtype in sample.dtypes])
    numeric, categorical = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    numbers = as_numbers(sample.iloc[:, numeric])
    values, ranks = standardised(numbers), standardised(pd.DataFrame(numbers).rank().to_numpy())
    levels = {int(position): _levels(sample.iloc[:, position]) for position in categorical}
    components = Components(frame.shape[1])
    for links in chain(
        _correlations(values, numeric),
        _correlations(ranks, numeric),
        _combinations(values, numeric),
        _category_links(levels, ranks, numeric),
    ):
        components.link(*links)
    return sorted(components.clusters(np.arange(frame.shape[1]), strictness))


def _sparse_clusters(table: SparseTable, strictness: int) -> list[list[int]]:
    """By correlation alone, among the fullest columns."""
    positions = table.fullest(BLOCK, FEWEST_FILLED)
    if len(positions) < 2:
        return []
    matrix = finite(table.matrix[:, positions])
    sums, lengths = matrix.sum(axis=0), centred_lengths(matrix)
    lengths[lengths == 0] = np.inf
    products = matrix.T @ matrix - np.outer(sums, sums) / matrix.shape[0]
    components, among = Components(len(positions)), np.arange(len(positions))
    components.link(among[:, None], among[None, :], np.abs(products) / np.outer(lengths, lengths))
    return sorted(positions[own].tolist() for own in components.clusters(among, strictness))


def as_numbers(frame: pd.DataFrame) -> Array:
    """Numbers, booleans, durations and dates as floats, with NaN for blanks."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "Mm":
            column = plain_column(frame.iloc[:, position])
            if column.dtype.kind == "M":
                column = column.dt.as_unit("us")  # nanoseconds cannot span three centuries
                column = (column - column.min()).dt.total_seconds()
            frame.isetitem(position, column)
    numbers = frame.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def standardised(numbers: Array) -> Array:
    """Columns of mean 0 and length 1. Blanks and constant columns are 0."""
    present = ~np.isnan(numbers)
    filled = np.where(present, numbers, 0.0)
    centred = (filled - filled.sum(axis=0) / np.maximum(present.sum(axis=0), 1)) * present
    length = np.linalg.norm(centred, axis=0)
    varies = length > 1e-12 * np.linalg.norm(filled, axis=0)
    return np.asarray(centred * varies / np.where(varies, length, 1.0))


def _correlations(columns: Array, positions: Array) -> Iterator[Links]:
    single = columns.astype(np.float32)
    blocks = [slice(first, first + BLOCK) for first in range(0, len(positions), BLOCK)]
    for a, b in combinations_with_replacement(blocks, 2):
        yield positions[a, None], positions[None, b], np.abs(single[:, a].T @ single[:, b])


def _combinations(columns: Array, positions: Array) -> list[Links]:
    """Links a total with its terms, none of which need be strongly correlated with it."""
    rows, width = columns.shape
    if not 2 < width <= min(rows // 3, 1_000):
        return []
    precision = np.linalg.inv(columns.T @ columns + 1e-6 * np.eye(width))
    diagonal = np.diag(precision)
    explained = (1 - 1 / diagonal > EXPLAINED) & columns.any(axis=0)
    partial = np.abs(precision) / np.sqrt(np.outer(diagonal, diagonal))
    row, column = np.nonzero(explained[:, None] & (partial > TERM_CORRELATION))
    return [(positions[row], positions[column], 1 - 1 / diagonal[row])]


def _levels(column: pd.Series) -> Array:
    """Codes in which blanks are a level and rare levels are pooled."""
    codes = pd.factorize(column.astype("str"), use_na_sentinel=False)[0]
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.asarray(np.minimum(rank[codes], MOST_LEVELS))


def _category_links(levels: dict[int, Array], ranks: Array, numeric: Array) -> Iterator[Links]:
    """The correlation ratio with numbers and Cramér's V with categories, less what chance gives."""
    for position, codes in levels.items():
        rows, counts = len(codes), np.bincount(codes)
        if not 1 < len(counts) < rows / 3:
            continue
        members = sparse.csr_array((np.ones(rows), (codes, np.arange(rows))))
        explained = ((members @ ranks) ** 2 / counts[:, None]).sum(axis=0)
        ratio = np.sqrt(np.maximum(0, 1 - (1 - explained) * (rows - 1) / (rows - len(counts))))
        others = [other for other in levels if other > position]
        strengths = np.append(ratio, [_cramers_v(codes, levels[other]) for other in others])
        ends = np.append(numeric, others).astype(int)
        yield np.array([position]), ends, strengths


def _cramers_v(a: Array, b: Array) -> float:
    rows, height, width = len(a), int(a.max()) + 1, int(b.max()) + 1
    if not 1 < width < rows / 3:
        return 0.0
    table = np.bincount(a * width + b, minlength=height * width).reshape(height, width)
    phi = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    return float(
        np.sqrt(max(0, phi - (height - 1) * (width - 1) / (rows - 1)) / (min(height, width) - 1))
    )
