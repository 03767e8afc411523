"""Clusters of features that can stand in for each other, found without looking at the target."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ablative.arrays import Array, even_sample

THRESHOLDS = (0.8, 0.9, 0.95, 0.99)  # a chain that grows too long is cut at the next one
LARGEST_CLUSTER = 20
SAMPLE_ROWS, SAMPLE_CELLS = 5_000, 400_000
BLOCK = 500
MOST_LEVELS = 50
EXPLAINED = 0.95  # the R² from which a column counts as a combination of others
TERM_CORRELATION = 0.7  # partial: a total with a term, given all other columns
Links = tuple[Array, Array, Array]  # from, to, strength


def associated_clusters(frame: pd.DataFrame) -> list[list[int]]:
    """Sets of column positions."""
    sample = frame.take(
        even_sample(len(frame), max(1_000, min(SAMPLE_ROWS, SAMPLE_CELLS // frame.shape[1])))
    )
    is_number = np.array([dtype.kind in "biufM" for dtype in sample.dtypes])
    numeric, categorical = np.flatnonzero(is_number), np.flatnonzero(~is_number)
    numbers = as_numbers(sample.iloc[:, numeric])
    values, ranks = standardised(numbers), standardised(pd.DataFrame(numbers).rank().to_numpy())
    levels = {int(position): _levels(sample.iloc[:, position]) for position in categorical}
    links = [
        *_correlations(values, numeric),
        *_correlations(ranks, numeric),
        *_combinations(values, numeric),
        *_category_links(levels, ranks, numeric),
    ]
    if not links:
        return []
    start, end, strength = map(np.concatenate, zip(*links, strict=True))
    return sorted(_components((start, end, strength), frame.shape[1], 0))


def as_numbers(frame: pd.DataFrame) -> Array:
    """Numbers, booleans and dates as floats, with NaN for blanks."""
    dates = [n for n, dtype in enumerate(frame.dtypes) if dtype.kind == "M"]
    frame = frame.copy(deep=False)
    for position in dates:
        column = frame.iloc[:, position]
        frame.isetitem(position, (column - column.min()).dt.total_seconds())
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


def _correlations(columns: Array, positions: Array) -> list[Links]:
    links = []
    single = columns.astype(np.float32)
    for first in range(0, columns.shape[1], BLOCK):
        block = np.abs(single[:, first : first + BLOCK].T @ single[:, first:])
        row, column = np.nonzero(block >= THRESHOLDS[0])
        links.append((positions[first + row], positions[first + column], block[row, column]))
    return links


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


def _category_links(levels: dict[int, Array], ranks: Array, numeric: Array) -> list[Links]:
    """The correlation ratio with numbers and Cramér's V with categories, less what chance gives."""
    links = []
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
        links.append((np.full(len(ends), position), ends, strengths))
    return links


def _cramers_v(a: Array, b: Array) -> float:
    rows, height, width = len(a), int(a.max()) + 1, int(b.max()) + 1
    if not 1 < width < rows / 3:
        return 0.0
    table = np.bincount(a * width + b, minlength=height * width).reshape(height, width)
    phi = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    return float(
        np.sqrt(max(0, phi - (height - 1) * (width - 1) / (rows - 1)) / (min(height, width) - 1))
    )


def _components(links: Links, width: int, strictness: int) -> list[list[int]]:
    start, end, strength = (values[links[2] >= THRESHOLDS[strictness]] for values in links)
    graph = sparse.coo_array((np.ones(len(start)), (start, end)), shape=(width, width))
    labels = connected_components(graph, directed=False)[1]
    clusters = []
    for label in np.flatnonzero(np.bincount(labels) > 1):
        members, tighter = np.flatnonzero(labels == label).tolist(), []
        if len(members) > LARGEST_CLUSTER and strictness + 1 < len(THRESHOLDS):
            within = labels[start] == label
            tighter = _components(
                (start[within], end[within], strength[within]), width, strictness + 1
            )
        clusters += tighter or [members]
    return clusters
