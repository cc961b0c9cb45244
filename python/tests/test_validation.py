"""Scores by class, held-out years, polygons and kNNDM, against scikit-learn and SciPy.

All the data is synthetic.
"""

import re
from xml.etree import ElementTree

import landql
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, precision_recall_fscore_support, r2_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

RADIUS = 6371.0088
PIXEL = 1e-4
CROPS = np.array(["maize", "soy", "wheat"])
PENALTY = 0.01


@pytest.fixture
def db(tmp_path):
    with landql.connect(tmp_path / "db") as database:
        yield database


def frame(db, query):
    rows = db.sql(query)
    return rows.to_pandas(), " | ".join(rows.notes)


def axes(rows):
    return rows.filter(regex=r"^A\d\d$").to_numpy()


def with_axes(columns, vectors):
    vectors = vectors.astype(np.float32).astype(float)
    return pd.DataFrame(columns | {f"A{index:02}": axis for index, axis in enumerate(vectors.T)})


def xyz(rows):
    lon, lat = np.radians(rows["lon"]), np.radians(rows["lat"])
    return RADIUS * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]


def km(a, b):
    return 2 * RADIUS * np.arcsin(cdist(xyz(a), xyz(b)) / (2 * RADIUS))


def ridge(rows):
    model = make_pipeline(StandardScaler(), Ridge(alpha=PENALTY * len(rows)))
    return model.fit(axes(rows), rows["v"])


def sites_in_years():
    """Some sites are only in 2024, and the last of those lie far from any other."""
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-110, -90, 300), rng.uniform(32, 44, 300)
    lon[-10:] += 60
    traits = rng.normal(size=(300, 6))
    site = np.r_[np.arange(260), np.arange(260), np.arange(300)]
    year = np.repeat([2022, 2023, 2024], [260, 260, 300])
    x = traits[site] + rng.normal(size=(820, 6)) / 10 + (year == 2024)[:, None] / 5
    columns = {"lon": lon[site], "lat": lat[site], "year": year, "id": np.arange(820)}
    columns["v"] = (traits[:, 0] + 2 * traits[:, 1] + rng.normal(size=300))[site]
    columns["code"] = np.argmax(traits[:, :3] + rng.normal(size=(300, 3)) / 2, axis=1)[site]
    columns["crop"] = np.where(site == 7, "rye", CROPS[columns["code"]])
    return with_axes(columns, x)


def scene(fields, side=36):
    """Fields that touch. Each has a look of its own, which a model can learn by heart."""
    rng = np.random.default_rng(fields)
    across, down = (steps.ravel() for steps in np.mgrid[:side, :side])
    field = cdist(np.c_[across, down], rng.uniform(0, side, (fields, 2))).argmin(axis=1)
    crop = np.arange(fields) % 3
    looks = np.eye(6)[crop] + rng.normal(size=(fields, 6)) / 2
    columns = {"lon": -93.5 + 5 * PIXEL * across, "lat": 42 + 5 * PIXEL * down, "field": field}
    columns |= {"id": np.arange(side**2), "crop": CROPS[crop[field]], "v": looks[field, 0]}
    rows = with_axes(columns, looks[field] + rng.normal(size=(side**2, 6)) / 20)
    centres = rows.groupby("field")[["lon", "lat"]].transform("mean")
    return rows.assign(polygon_lon=centres["lon"], polygon_lat=centres["lat"])


@pytest.mark.parametrize("fit", ["crop FROM t", "code FROM t USING forest OPTIONS (trees = 9{})"])
def test_classes_are_scored_as_scikit_learn_scores_the_predictions(db, fit):
    db.insert("t", sites_in_years())
    rows, _ = frame(db, "PREDICT " + fit.format(", task = 'classify'"))
    measured, predicted = rows["measured"], rows["predicted"]

    found, notes = frame(db, f"VALIDATE {fit.format('')} BY CLASS")
    assert list(found) == ["class", "n", "precision", "recall", "f1"]
    assert list(found["class"]) == sorted(set(measured))
    expected = precision_recall_fscore_support(measured, predicted, zero_division=np.nan)
    assert np.allclose(found[["precision", "recall", "f1", "n"]].T, expected, equal_nan=True)
    assert f" is {np.mean(measured == predicted):.3f}" in notes

    found, _ = frame(db, f"VALIDATE {fit.format('')} BY CONFUSION")
    assert list(found) == ["measured", "predicted", "n"]
    expected = rows.groupby(["measured", "predicted"]).size()
    assert found.set_index(["measured", "predicted"])["n"].to_dict() == expected.to_dict()


@pytest.mark.parametrize("buffer_km", [0, 150])
def test_a_held_out_row_is_predicted_without_its_year_and_its_region(db, buffer_km):
    rows = sites_in_years()
    db.insert("t", rows)
    fit = f"v FROM t HOLD OUT YEAR 2024 OPTIONS (penalty = {PENALTY}, buffer_km = {buffer_km})"
    found, notes = frame(db, f"SELECT * FROM (PREDICT {fit}) ORDER BY id")
    assert "the fit saw only 2022 and 2023" in notes

    folds, is_held_out = found["fold"].fillna(-1), rows["year"] == 2024
    assert (folds.groupby([rows["lon"], rows["lat"]]).nunique() == 1).all()
    assert (folds[-10:] == -1).all()
    for fold in set(folds):
        tested = rows[folds == fold]
        is_far = km(rows, tested).min(axis=1) >= buffer_km
        model = ridge(rows[~is_held_out & (folds != fold) & is_far])
        assert np.allclose(
            found["predicted"][folds == fold], model.predict(axes(tested)), atol=1e-3
        )

    scores = frame(db, f"VALIDATE {fit}")[0].set_index("scope")
    for scope, part in ("blocks", found[~is_held_out]), ("held_out", found[is_held_out]):
        pair = part["measured"], part["predicted"]
        expected = (
            len(part),
            r2_score(*pair),
            mean_absolute_error(*pair),
            np.mean(pair[1] - pair[0]),
        )
        assert list(scores.loc[scope, ["n", "r2_spatial", "mae", "bias"]]) == pytest.approx(
            expected
        )

    db.execute(f"CREATE MODEL m AS PREDICT {fit}")
    stored, _ = frame(db, "SELECT * FROM (PREDICT USING MODEL m FOR t) ORDER BY id")
    assert stored["predicted"].equals(found["predicted"])


def test_the_errors_of_an_angle_go_the_shorter_way_round(db):
    rows = sites_in_years()
    db.insert("t", rows.assign(aspect=np.degrees(rows["v"] / 2) % 360))
    found, _ = frame(db, "PREDICT aspect FROM t")
    errors = np.angle(np.exp(1j * np.radians(found["predicted"] - found["measured"])), deg=True)
    scores, _ = frame(db, "SELECT mae, bias FROM (VALIDATE aspect FROM t)")
    assert list(scores.iloc[0]) == pytest.approx([np.abs(errors).mean(), errors.mean()])


@pytest.mark.parametrize("fields", [6, 300])
def test_no_polygon_is_split(db, fields):
    db.insert("t", scene(fields))
    found, notes = frame(db, "SELECT field, fold FROM (PREDICT v FROM t)")
    assert (found.groupby("field")["fold"].nunique() == 1).all() and found["fold"].nunique() == 5
    assert "whole polygons" in notes and "group" not in notes

    db.execute("CREATE MODEL m AS PREDICT v FROM t")
    assert frame(db, "SELECT field, fold FROM (PREDICT USING MODEL m FOR t)")[0].equals(found)


def test_random_folds_split_polygons_and_flatter_but_knndm_does_not(db):
    db.insert("t", scene(20))
    for for_map in "", "FOR t":
        found, notes = frame(db, f"VALIDATE crop FROM t USING knn {for_map} OPTIONS (k = 1)")
        assert found["accuracy_random"][0] > 0.99 and found["gap"][0] > 0.1
    assert "20 polygons dealt at random" in notes


def outlined(db, outlines):
    """Pixels whose looks and values are noise, in 2022 to 2024, and boxes that are given as their
    year, west, south, east and north, in pixels."""
    rng = np.random.default_rng(4)
    across, down = (steps.ravel() + 0.5 for steps in np.mgrid[:16, :16])
    columns = {"lon": PIXEL * across, "lat": PIXEL * down, "slope": rng.random(256)}
    pixels = with_axes(columns | {"v": rng.normal(size=256)}, rng.normal(size=(256, 6)))
    db.insert("px", pd.concat([pixels.assign(year=year) for year in (2022, 2023, 2024)]))

    wkt = "POLYGON(({0} {1}, {2} {1}, {2} {3}, {0} {3}, {0} {1}))"
    shapes = [wkt.format(*(PIXEL * side for side in box)) for _, *box in outlines]
    db.insert("f", {"geometry": shapes, "year": [year for year, *_ in outlines]})
    return "v FROM px JOIN f ON px WITHIN f"


REDRAWN = [(2022 + k, x, y, x + 8 - k, y + 8) for x in (0, 8) for y in (0, 8) for k in range(3)]
RECUT = [(2022, 0, y, 16, y + 2) for y in range(0, 16, 2)]
RECUT += [(year, x, 0, x + 2, 16) for x in range(0, 16, 2) for year in (2023, 2024)]


@pytest.mark.parametrize("clause", ["", "HOLD OUT YEAR 2024", "FOR px", "OPTIONS (sample = 90)"])
def test_a_field_that_is_outlined_again_each_year_is_one_unit(db, clause):
    fit = outlined(db, REDRAWN)
    found, notes = frame(db, f"VALIDATE {fit} USING knn {clause}")
    assert "the 4 folds are made of 4 " in notes and (found["r2_spatial"] < 0.1).all()


def test_no_fit_has_seen_a_site_that_it_predicts(db):
    fit = outlined(db, RECUT)
    found, _ = frame(db, f"PREDICT {fit} USING knn HOLD OUT YEAR 2024 OPTIONS (k = 1)")
    assert found["predicted"].notna().all()
    assert not np.isclose(found["predicted"], found["measured"], rtol=0, atol=1e-6).any()


def test_polygons_stay_whole_in_stacked_years(db):
    fit = outlined(db, REDRAWN) + " WITH slope YEARS 2022 TO 2023"
    found, _ = frame(db, f"PREDICT {fit}")
    folds = found["fold"].groupby([found["lon"] // (8 * PIXEL), found["lat"] // (8 * PIXEL)])
    assert len(found) == 256 and (folds.nunique() == 1).all() and found["fold"].nunique() == 4
    with pytest.raises(landql.Error, match="every row has all the years"):
        db.sql(f"VALIDATE {fit} HOLD OUT YEAR 2023")


@pytest.mark.parametrize(
    ("outline", "reason"),
    [((2019, 0, 0, 8, 8), "being of another year"), ((2022, 90, 0, 98, 8), "being outside px")],
)
def test_an_empty_join_fails_with_its_reason(db, outline, reason):
    fit = outlined(db, [outline])
    for statement in "VALIDATE {}", "PREDICT {} FOR px", "CREATE MODEL m AS PREDICT {}":
        with pytest.raises(landql.Error, match=f"1 polygon of f has no pixel, {reason}"):
            frame(db, statement.format(fit))


def test_a_polygon_that_only_clips_gets_help_that_works(db):
    fit = outlined(db, [(2022, 0, 0, 12, 12)])
    for clause in "", "FOR px", "HOLD OUT BOX(0, 0, 0.0004, 1)":
        with pytest.raises(landql.Error) as raised:
            frame(db, f"VALIDATE {fit} {clause}")
        rows = str(raised.value).split("write ")[1].replace("...", "px JOIN f ON px WITHIN f")
        assert frame(db, f"VALIDATE v {rows} {clause}")[0]["n"].sum() == 144


def test_an_area_goes_by_centres_and_a_buffer_by_pixels(db):
    rows = scene(40)
    rows.loc[rows["field"] == 3, ["polygon_lon", "polygon_lat"]] = np.nan
    db.insert("t", rows)
    options = f"OPTIONS (penalty = {PENALTY}, buffer_km = 0.1)"
    query = f"PREDICT v FROM t HOLD OUT BOX(-94, 41, -93.4932, 43) {options}"
    found, _ = frame(db, f"SELECT * FROM ({query}) ORDER BY id")

    folds = found["fold"].fillna(-1)
    assert ((folds == -1) == (rows["polygon_lon"].fillna(rows["lon"]) < -93.4932)).all()
    for fold in set(folds):
        tested = rows[folds == fold]
        model = ridge(rows[(folds != -1) & (km(rows, tested).min(axis=1) >= 0.1)])
        assert np.allclose(
            found["predicted"][folds == fold], model.predict(axes(tested)), atol=1e-3
        )


def test_villages_of_fields_stay_whole(db):
    rows = scene(60)
    village = rows["field"] % 4
    for column in "lon", "polygon_lon":
        rows[column] += 0.3 * village
    db.insert("t", rows.assign(village=village))
    found, _ = frame(db, "SELECT DISTINCT village, fold FROM (PREDICT v FROM t)")
    assert len(found) == found["fold"].nunique() == 4


def test_a_pixel_in_two_polygons_trains_once_or_not_at_all(db):
    rows = scene(20).assign(year=2023)
    moved = {"polygon_lon": -93.49, "polygon_lat": 42.01}
    disputed, agreed = rows[:600].assign(crop="rye", **moved), rows[600:700].assign(**moved)
    others = [rows[700:750].assign(year=2024, A00=0.5), rows[750:800].assign(crop=None, **moved)]
    db.insert("t", pd.concat([rows, disputed, agreed, *others]))

    found, notes = frame(db, "VALIDATE crop FROM t BY CLASS")
    expected = pd.concat([rows[600:], others[0]])["crop"].value_counts()
    assert found.set_index("class")["n"].to_dict() == expected.to_dict()
    assert "600 pixels with different values of crop took no part" in notes
    assert "100 pixels with the same value of crop counted once" in notes

    # Without their year, the rows of a site are told apart by their vectors.
    undated = "SELECT lon, lat, crop, embedding FROM t"
    assert frame(db, f"VALIDATE crop FROM ({undated}) BY CLASS")[0]["n"].equals(found["n"])

    # A sample seldom has both of a pixel's rows.
    found, _ = frame(db, "VALIDATE crop FROM t BY CLASS OPTIONS (sample = 500)")
    assert "rye" not in set(found["class"])


def landscape(lon, lat):
    """Classes in patches, which the embeddings tell apart only by where they are."""
    rng = np.random.default_rng(1)
    waves = np.sin(np.c_[lon, lat] @ rng.normal(size=(2, 24)) * 1.5 + rng.uniform(0, 7, 24))
    cover = CROPS[np.argmax(waves @ rng.normal(size=(24, 3)), axis=1)]
    vectors = np.c_[lon / 10, lat / 10, np.ones(len(lon))]
    # The map lies across 180 degrees.
    return with_axes({"lon": (lon + 360) % 360 - 180, "lat": lat, "cover": cover}, vectors)


def labels_and_map(db, is_clustered):
    rng = np.random.default_rng(2)
    places = rng.uniform(-4, 4, (600, 2))
    if is_clustered:
        places = np.repeat(places[:40], 15, axis=0) + rng.normal(size=(600, 2)) / 30
    labels = landscape(*places.T)
    pixels = landscape(*(steps.ravel() for steps in np.mgrid[-4:4:60j, -4:4:60j]))
    db.insert("labels", pd.concat([labels.assign(year=2023), labels.assign(year=2024)]))
    db.insert("px", pixels)
    return labels, pixels


@pytest.mark.parametrize("is_clustered", [False, True])
def test_the_score_for_a_map_is_near_its_true_accuracy(db, is_clustered):
    labels, pixels = labels_and_map(db, is_clustered)
    found, notes = frame(db, "VALIDATE cover FROM labels USING knn FOR px OPTIONS (k = 1)")

    apart = km(labels, labels) + np.diag(np.full(600, np.inf))
    test = stats.ks_2samp(apart.min(axis=1), km(pixels, labels).min(axis=1), "greater", "asymp")
    assert (test.pvalue < 0.05) == is_clustered == ("600 sites dealt at random" not in notes)

    model = KNeighborsClassifier(1, metric="cosine").fit(axes(labels), labels["cover"])
    truth = model.score(axes(pixels), pixels["cover"])
    assert found["scope"][0] == "map"
    assert found["accuracy_spatial"][0] == pytest.approx(truth, abs=0.07)
    # Folds of single rows train on the same sites in the other year.
    assert found["accuracy_random"][0] > truth + 0.07


def test_knndm_picks_the_groups_that_brute_force_does(db):
    labels, pixels = labels_and_map(db, is_clustered=True)
    _, notes = frame(db, "VALIDATE cover FROM labels USING knn FOR px OPTIONS (k = 1)")
    pattern = r"(\d+) groups .* is (\S+) km for a tested row and (\S+) km .* distance (\S+) km"
    count, *found = map(float, re.search(pattern, notes).groups())

    points, apart, to_map = xyz(labels), km(labels, labels), km(pixels, labels).min(axis=1)
    along = points @ np.linalg.eigh(np.cov(points.T))[1][:, -1]
    counts = np.unique(np.round(np.geomspace(5, 600, 100)).astype(int))[:-1]
    results = []
    tree = linkage(points, "ward")
    for wanted in counts:
        groups = fcluster(tree, wanted, "maxclust") - 1
        rows = np.bincount(groups)
        # An axis has no sign.
        for sign in 1, -1:
            fold_of_group, sizes = np.zeros(len(rows)), np.zeros(5)
            for group in np.argsort(np.bincount(groups, sign * along) / rows):
                fold_of_group[group] = fold = sizes.argmin()
                sizes[fold] += rows[group]
            folds = fold_of_group[groups]
            tested = np.where(folds[:, None] != folds, apart, np.inf).min(axis=1)
            mismatch = stats.wasserstein_distance(tested, to_map)
            results.append([len(rows), np.median(tested), np.median(to_map), mismatch])

    best = [min(results[sign::2], key=lambda result: result[-1]) for sign in (0, 1)]
    assert any([count, *found] == pytest.approx(result, rel=0.006) for result in best)


def test_knndm_keeps_more_clusters_whole_than_it_links(db):
    rng = np.random.default_rng(3)
    lon, lat = (np.repeat(rng.uniform(0, 9, (3000, 2)), 2, axis=0) + rng.random((6000, 2)) / 1e3).T
    db.insert("t", with_axes({"lon": lon, "lat": lat, "v": lon}, rng.normal(size=(6000, 2))))
    db.insert("px", {"lon": rng.uniform(0, 9, 500), "lat": rng.uniform(0, 9, 500)})
    _, notes = frame(db, "VALIDATE v FROM t FOR px")
    tested, to_map = re.search(r"(\S+) km for a tested row and (\S+) km", notes).groups()
    assert float(tested) == pytest.approx(float(to_map), rel=0.25)


@pytest.mark.parametrize("by", ["CLASS", "CONFUSION"])
def test_pictures_show_each_class_as_text(db, tmp_path, by):
    hostile = "</svg><script>alert(1)</script>&\"'\ufffe\x07"
    db.insert("t", sites_in_years().replace({"crop": {"soy": hostile, "rye": "r" * 5000}}))
    query = f"VALIDATE crop FROM t HOLD OUT YEAR 2024 BY {by}"
    found, _ = frame(db, query)
    db.execute(f"EXPORT ({query}) TO '{tmp_path / 'x.svg'}'")

    figure = ElementTree.parse(tmp_path / "x.svg").getroot()
    assert figure.find(".//{*}script") is None
    texts = [text.text.strip() for text in figure.iterfind(".//{*}text")]
    assert {"In the folds", "Held out", "maize", *map(str, found["n"])} <= set(texts)
    assert max(map(len, texts)) < 200
    assert "<script>alert" not in db.sql(query).plot(interactive=True)._repr_html_()
