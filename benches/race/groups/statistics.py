"""The statistical verbs. The peers start from float32 arrays, with a year's rows already picked."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata
from sklearn.decomposition import PCA

from ..case import Array, Case, Lacking, Peer, Score, Statement, Trial
from ..checks import agreement, close, has_rows, same_values
from ..nearest import faiss
from ..table import AXES, CORES, Table
from ..towns import TOWNS

# What CLUSTER does unless it is told otherwise.
CLUSTER_STARTS = 6
CLUSTER_SAMPLE = 30_000

CLASSES = 5


def correlations(left: Array, right: Array) -> Array:
    """Pearson's r between the rows of two matrices. A gap counts as the mean."""

    def standardised(rows: Array) -> Array:
        centred = rows - rows.mean(axis=1, keepdims=True)
        for index in np.flatnonzero(np.isnan(centred[:, 0])):
            centred[index] = np.nan_to_num(rows[index] - np.nanmean(rows[index]))
        return np.asarray(centred / np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None])

    return np.asarray(standardised(left) @ standardised(right).T)


def same_correlations(rows: int, ours: pa.Table, theirs: dict[tuple[str, str], float]) -> Score:
    """The peers only come near to the r of a variable that has gaps, so those get more room."""
    pairs = [pair for pair in ours.to_pylist() if (pair["x"], pair["y"]) in theirs]
    is_near = (
        abs(pair["r"] - theirs[pair["x"], pair["y"]]) < 1e-3 + 5 * (1 - pair["n"] / rows)
        for pair in pairs
    )
    return agreement(len(pairs) == len(theirs) and all(is_near))


def by_pair(r: Array, axes: list[str], variables: list[str]) -> dict[tuple[str, str], float]:
    return {(x, y): r[i, j] for i, x in enumerate(axes) for j, y in enumerate(variables)}


def spearman(t: Table, threads: int) -> Trial:
    """Nearly all of SciPy's time is ranking, so on a big table it ranks a share of the columns."""
    t.draw_variables(1)
    axes = AXES
    variables = t.all_variables
    if t.rows > 100_000:
        axes = t.rng.permutation(AXES)[:14].tolist()
        variables = t.pool
    share = (len(axes) + len(variables)) / (len(AXES) + len(t.all_variables))
    columns = [t.column(name) for name in axes + variables]

    def correlate() -> dict[tuple[str, str], float]:
        with ThreadPoolExecutor(threads) as pool:
            ranks = np.array(list(pool.map(partial(rankdata, nan_policy="omit"), columns)))
        return by_pair(correlations(ranks[: len(axes)], ranks[len(axes) :]), axes, variables)

    text = f"CORRELATE DIMENSIONS WITH VARIABLES FROM t OPTIONS (sample = {t.rows})"
    # The warm-up reads only some variables, and the peer has loaded all that it ranks.
    counts = ", ".join(f"count(*) FILTER (WHERE {name} = {name})" for name in t.all_variables)
    statement = Statement(text, before=f"SELECT {counts} FROM t")
    name = "SciPy" if share == 1 else f"SciPy, on {len(columns)} of the columns"
    peer = Peer(name, correlate, share=share)
    return Trial([statement], [peer], partial(same_correlations, t.rows))


def pearson(t: Table) -> Trial:
    variables = t.draw_variables(2)
    year = t.draw_year()
    vectors = t.in_year(t.vectors, year)
    values = np.array([t.in_year(t.column(name), year) for name in variables])
    text = (
        f"CORRELATE DIMENSIONS WITH {', '.join(variables)} FROM t WHERE year = {year} "
        f"USING pearson OPTIONS (sample = {t.rows})"
    )
    peer = Peer("NumPy", lambda: by_pair(correlations(vectors.T, values), AXES, variables))
    return Trial([Statement(text)], [peer], partial(same_correlations, len(vectors)))


def components(t: Table) -> Trial:
    year = t.draw_year()
    vectors = t.in_year(t.vectors, year)

    def check(ours: pa.Table, theirs: Array) -> Score:
        spreads = [column.to_numpy().std() for column in ours.columns]
        return agreement(np.allclose(spreads, theirs.std(axis=0, dtype=float), rtol=0.01))

    statement = Statement(f"SELECT PC1, PC2, PC3 FROM t WHERE year = {year}")
    model = PCA(3, svd_solver="covariance_eigh")
    return Trial([statement], [Peer("scikit-learn", lambda: model.fit_transform(vectors))], check)


def cluster(t: Table) -> Trial:
    year = t.draw_year()
    k = int(t.rng.integers(8, 17))
    vectors = t.in_year(t.vectors, year)

    def kmeans() -> Array:
        most = CLUSTER_SAMPLE // k
        means = faiss.Kmeans(
            len(AXES),
            k,
            nredo=CLUSTER_STARTS,
            max_points_per_centroid=most,
            min_points_per_centroid=1,
        )
        means.train(vectors)
        return np.asarray(means.assign(vectors)[1])

    def check(ours: pa.Table, theirs: Array) -> Score:
        in_order = ours["cluster"].to_numpy()[np.argsort(ours["rowid"].to_numpy())]
        return Score("variance explained", explained(vectors, in_order), explained(vectors, theirs))

    clustered = f"CLUSTER FROM t WHERE year = {year} OPTIONS (k = {k})"
    statement = Statement(f"SELECT rowid, cluster FROM ({clustered})")
    return Trial([statement], [Peer("FAISS", kmeans)], check)


def explained(vectors: Array, clusters: Array) -> float:
    """The share of the variance that lies between clusters, on a sample of the rows."""
    step = len(vectors) // 20_000 + 1
    vectors = vectors[::step]
    clusters = clusters[::step]
    members = [vectors[clusters == cluster] for cluster in np.unique(clusters)]
    within = sum(len(rows) * rows.var(axis=0).sum() for rows in members)
    return float(1 - within / len(vectors) / vectors.var(axis=0).sum())


def change(t: Table, is_of_all_years: bool) -> Trial:
    """NumPy is spared matching the sites, as each year's rows are in the same order of them."""
    two = t.draw_years(2)
    years = t.years if is_of_all_years else two
    count = int(t.rng.integers(50, 150))
    directions = [t.in_year(t.directions, year) for year in years]

    def greatest() -> list[Array]:
        cosines = [np.einsum("ij,ij->i", *pair) for pair in pairwise(directions)]
        return [1 - np.partition(np.min(cosines, axis=0), count)[:count]]

    sites = [t.in_year(t.column(t.site), year) for year in years]
    if not all(np.array_equal(sites[0], others) for others in sites):
        raise Lacking
    between = "" if is_of_all_years else f"BETWEEN {two[0]} AND {two[1]}"
    statement = Statement(f"SELECT change FROM (CHANGE FROM t {between} LIMIT {count})")
    return Trial([statement], [Peer("NumPy", greatest)], same_values)


def class_map(t: Table) -> tuple[Array, Array]:
    """Makes `map`, with a made-up class for each site and a truth for some. Returns those."""
    rows = len(t.rows_of(t.years[-1]))
    predicted = t.rng.choice(CLASSES, rows, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    is_right = t.rng.random(rows) < 0.8
    truth = np.where(is_right, predicted, t.rng.integers(CLASSES, size=rows)).astype(float)
    truth[t.rng.permutation(rows)[min(2000, rows // 2) :]] = np.nan

    columns = {name: t.in_year(t.column(name), t.years[-1]) for name in ["lon", "lat"]}
    columns |= {"predicted": predicted, "truth": pa.array(truth, pa.int64(), from_pandas=True)}
    t.db.insert("map", columns, replace=True)
    return predicted, truth


def sample(t: Table, predicted: Array) -> Trial:
    each = min(100, int(np.bincount(predicted).min()))
    seed = t.rng.integers(10**6)

    def stratified() -> list[Array]:
        rng = np.random.default_rng(seed)
        strata = (np.flatnonzero(predicted == stratum) for stratum in range(CLASSES))
        return [predicted[np.concatenate([rng.choice(rows, each, False) for rows in strata])]]

    options = f"OPTIONS (minimum = {each}, seed = {seed})"
    text = f"SELECT predicted FROM (SAMPLE {each * CLASSES} FROM map BY predicted {options})"
    return Trial([Statement(text)], [Peer("NumPy", stratified)], same_values)


def estimate(t: Table, predicted: Array, truth: Array) -> Trial:
    hectares = round(t.rng.uniform(1, 100), 3)

    def areas() -> tuple[Array, Array]:
        """Each class's area and its standard error, by the stratified estimator."""
        labelled = np.flatnonzero(~np.isnan(truth))
        counts = np.zeros((CLASSES, CLASSES))
        np.add.at(counts, (predicted[labelled], truth[labelled].astype(int)), 1)
        sizes = counts.sum(axis=1, keepdims=True)
        shares = counts / sizes
        mapped = np.bincount(predicted) * hectares
        return mapped @ shares, np.sqrt(mapped**2 @ (shares * (1 - shares) / (sizes - 1)))

    def check(ours: pa.Table, theirs: tuple[Array, Array]) -> Score:
        return agreement(close(ours.sort_by("class")["area_ha"].to_numpy(), theirs[0]))

    options = f"OPTIONS (area = {hectares}, task = 'classify', model = NULL)"
    statement = Statement(f"ESTIMATE truth FROM map GIVEN predicted {options}")
    return Trial([statement], [Peer("NumPy", areas)], check)


def cases(t: Table) -> Iterator[Case]:
    mapped = cache(lambda: class_map(t))

    @cache
    def analyze() -> None:
        """Readings come from what this stores."""
        t.draw_variables(1)
        t.db.execute("ANALYZE t USING spearman")

    def interpret() -> Trial:
        analyze()
        statement = Statement("INTERPRET PLACE ? FROM t", [str(t.rng.choice(TOWNS))])
        return Trial([statement], [], has_rows)

    def ask() -> Trial:
        analyze()
        topic = t.rng.choice(["flood risk", "climate", "soil", "vegetation"])
        question = f"{topic} near {t.rng.choice(TOWNS)}"
        return Trial([Statement("ASK ? FROM t", [question])], [], has_rows)

    if not t.is_large:
        every = f"Spearman, 64 axes by {len(t.all_variables)} variables"
        yield Case(f"{every}, beside one thread", partial(spearman, t, 1), trials=1)
        yield Case(f"{every}, beside one for each core", partial(spearman, t, CORES), trials=1)
    yield Case("Pearson, 64 axes by 2 variables in a year", partial(pearson, t), trials=4)
    yield Case("Three components of a year", partial(components, t), trials=4)
    yield Case("`CLUSTER` a year", partial(cluster, t), trials=4)
    yield Case("`CHANGE` between two years", partial(change, t, False), trials=4)
    yield Case("`CHANGE` over all years", partial(change, t, True), trials=4)
    yield Case("A stratified `SAMPLE` of a year's map", lambda: sample(t, mapped()[0]), trials=12)
    yield Case("`ESTIMATE` its areas", lambda: estimate(t, *mapped()), trials=12)
    if t.is_large:
        return
    yield Case("`INTERPRET` a town, after `ANALYZE`", interpret, trials=30)
    yield Case("`ASK` about a town", ask, trials=12)
