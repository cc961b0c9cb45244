"""Write the built-in outlines and borders: outlines.tsv.zst and arcs.tsv.zst in geo/src/places.

    pip install plotly-geo==1.0.0 geopandas zstandard
    npm pack world-atlas@2.0.2
    python tools/make_outlines.py world-atlas-2.0.2.tgz

plotly-geo holds the Census Bureau's 1:500,000 cartographic boundaries of 2016, and world-atlas
holds Natural Earth's 1:50m countries. Both sources are in the public domain.

An arc is a stretch of border between two junctions, and is stored once for both sides. Its line has
its kind, a tab, and its vertices: each is the step from the last vertex of the file, in thousandths
of a degree. The US arcs come first, and a line `world` comes before the others.

An outline's line has these fields, with tabs between them:

    name   its state, if it is a county   polygons   FIPS code   west south east north
    lon lat of its centroid, and the radius in km of a circle as large

Polygons have ";" between them, and their rings ",". A ring is the numbers of its arcs, from 1, and
a negative one is walked backwards.
"""

import json
import sys
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import shapely
import zstandard

Vertex = tuple[float, float]
Line = tuple[Vertex, ...]
Edge = frozenset[Vertex]

OUT = Path(__file__).parent.parent / "geo" / "src" / "places"

# Higher codes are territories.
LAST_STATE = "56"

# In degrees. Half of this would need twice the vertices, and places hardly any more towns rightly.
TOLERANCE = 0.004

# Natural Earth's border is used only this many degrees from the Census's: in the Great Lakes.
LAKES_BEYOND = 0.1

KM_PER_DEGREE = 111.195

# What follows a county's name, by its legal description.
SUFFIXES = {
    "00": "",
    "03": " City and Borough",
    "04": " Borough",
    "05": " Census Area",
    "06": " County",
    "12": " Municipality",
    "15": " Parish",
    "25": " city",
}


def read_census(layer: str) -> Any:
    path = f"_plotly_geo/package_data/cb_2016_us_{layer}_500k.shp"
    frame = geopandas.read_file(str(distribution("plotly-geo").locate_file(path)), encoding="utf-8")
    return frame[frame.STATEFP <= LAST_STATE].sort_values("GEOID")


def read_world(package_path: str) -> Iterator[tuple[list[str], Line]]:
    """Natural Earth's arcs, cut at 180 degrees, each with the countries on its sides."""
    with tarfile.open(package_path) as package:
        member = package.extractfile("package/countries-50m.json")
        assert member is not None
        topology = json.load(member)

    sides = defaultdict(list)
    for country in topology["objects"]["countries"]["geometries"]:
        polygons = country["arcs"] if country["type"] == "MultiPolygon" else [country["arcs"]]
        for arc in (arc for rings in polygons for ring in rings for arc in ring):
            sides[max(arc, ~arc)].append(country["properties"]["name"])

    transform = topology["transform"]
    for index, steps in enumerate(topology["arcs"]):
        vertices = np.cumsum(steps, axis=0) * transform["scale"] + transform["translate"]
        jumps = np.flatnonzero(np.abs(np.diff(vertices[:, 0])) > 180) + 1
        for piece in np.split(vertices, jumps):
            # Antarctica is closed by a ring round the pole.
            if len(piece) > 1 and piece[:, 1].max() > -89:
                yield sides[index], tuple(map(tuple, piece))


def polygons_of(shape: Any) -> list[list[Line]]:
    return [
        [tuple(ring.coords) for ring in shapely.get_rings(polygon)]
        for polygon in shapely.get_parts(shape)
    ]


def edge_kinds(counties: Any, world: list[tuple[list[str], Line]]) -> dict[Edge, str]:
    """What each edge of each county divides."""
    states = defaultdict(list)
    for state, shape in zip(counties.STATEFP, counties.geometry, strict=True):
        for ring in (ring for rings in polygons_of(shape) for ring in rings):
            for ends in pairwise(ring):
                states[frozenset(ends)].append(state)

    outer = [edge for edge, sides in states.items() if len(sides) == 1]
    middles = shapely.points([np.mean(list(edge), axis=0) for edge in outer])

    def degrees_to(side_count: int) -> Any:
        lines = [line for sides, line in world if len(sides) == side_count]
        tree = shapely.STRtree(shapely.linestrings([e for line in lines for e in pairwise(line)]))
        return tree.query_nearest(middles, return_distance=True, all_matches=False)[1]

    kinds = {edge: "county" if len(set(sides)) == 1 else "state" for edge, sides in states.items()}
    # The Census does not say what lies beyond the edge of the US, but Natural Earth does.
    for edge, to_sea, to_land in zip(outer, degrees_to(1), degrees_to(2), strict=True):
        kinds[edge] = "coast" if to_sea < to_land else "country"
    return kinds


def junctions_of(kinds: dict[Edge, str]) -> set[Vertex]:
    """The vertices where borders meet, or where one changes its kind."""
    meeting = defaultdict(list)
    for edge, kind in kinds.items():
        for vertex in edge:
            meeting[vertex].append(kind)
    return {vertex for vertex, found in meeting.items() if found != [found[0]] * 2}


def cut(ring: Line, junctions: set[Vertex]) -> list[Line]:
    """A ring's arcs. One with no junction starts at its least vertex, as seen from either side."""
    starts = [index for index, vertex in enumerate(ring[:-1]) if vertex in junctions]
    starts = starts or [ring.index(min(ring))]
    twice = ring[:-1] + ring
    return [twice[a : b + 1] for a, b in pairwise([*starts, starts[0] + len(ring) - 1])]


def chained(arcs: list[Line]) -> Iterator[Line]:
    """The arcs, turned and ordered so that most go on from the last, and can be drawn as one."""
    starting_at = defaultdict(list)
    for arc in arcs:
        starting_at[arc[0]].append(arc)
        starting_at[arc[-1]].append(arc[::-1])

    # A chain that starts at a loose end runs furthest.
    loose_ends = [vertex for vertex, found in starting_at.items() if len(found) % 2]
    for vertex in loose_ends + list(starting_at):
        while starting_at[vertex]:
            arc = starting_at[vertex].pop()
            vertex = arc[-1]
            starting_at[vertex].remove(arc[::-1])
            yield arc


def us_arcs(
    counties: Any, kinds: dict[Edge, str], junctions: set[Vertex]
) -> list[tuple[str, Line]]:
    rings = (ring for shape in counties.geometry for rings in polygons_of(shape) for ring in rings)
    by_kind = defaultdict(list)
    for arc in sorted({min(arc, arc[::-1]) for ring in rings for arc in cut(ring, junctions)}):
        by_kind[kinds[frozenset(arc[:2])]].append(arc)
    return [(kind, arc) for kind, arcs in by_kind.items() for arc in chained(arcs)]


def world_arcs(world: list[tuple[list[str], Line]], us: Any) -> list[tuple[str, Line]]:
    """Natural Earth's arcs, less those that the Census has better."""
    near_us = shapely.simplify(us, 0.02).buffer(LAKES_BEYOND)
    by_kind = defaultdict(list)
    for sides, line in world:
        if "United States of America" not in sides:
            by_kind["coast" if len(sides) == 1 else "country"].append(line)
        elif "Canada" in sides:
            parts = shapely.get_parts(shapely.LineString(line).difference(near_us))
            by_kind["country"] += [tuple(part.coords) for part in parts if not part.is_empty]
    return [(kind, arc) for kind, arcs in by_kind.items() for arc in chained(arcs)]


def arc_lines(arcs: list[tuple[str, Line]]) -> Iterator[str]:
    last = np.zeros((1, 2), dtype=int)
    for kind, arc in arcs:
        vertices = np.round(np.array(arc) * 1000).astype(int)
        yield f"{kind}\t" + " ".join(map(str, np.diff(vertices, axis=0, prepend=last).ravel()))
        last = vertices[-1:]


def measures(shape: Any) -> str:
    """The last two fields of an outline. The far Aleutians are taken to lie west of -180."""
    shape = shapely.transform(shape, lambda xy: xy - [360, 0] * (xy[:, :1] > 0))
    centre = shape.centroid
    radius_km = KM_PER_DEGREE * np.sqrt(shape.area * np.cos(np.radians(centre.y)) / np.pi)
    bounds = " ".join(f"{degrees:.3f}" for degrees in shape.bounds)
    return f"{bounds}\t{centre.x:.3f} {centre.y:.3f} {radius_km:.1f}"


def outline_lines(counties: Any, arcs: list[Line], junctions: set[Vertex]) -> Iterator[str]:
    numbers = {arc[::-1]: -number for number, arc in enumerate(arcs, 1)}
    numbers |= {arc: number for number, arc in enumerate(arcs, 1)}

    def line(name: str, state: str, code: str, shape: Any) -> str:
        polygons = ";".join(
            ",".join(" ".join(str(numbers[arc]) for arc in cut(ring, junctions)) for ring in rings)
            for rings in polygons_of(shape)
        )
        return "\t".join([name, state, polygons, code, measures(shape)])

    states = read_census("state").set_index("STATEFP").NAME
    for code, name in states.items():
        shape = shapely.coverage_union_all(counties[counties["STATEFP"] == code].geometry.values)
        yield line(name, "", code, shape)
    for county in counties.itertuples():
        name = county.NAME + SUFFIXES[county.LSAD]
        yield line(name, states[county.STATEFP], county.GEOID, county.geometry)


def write(name: str, lines: list[str]) -> None:
    (OUT / name).write_bytes(zstandard.compress("\n".join(lines).encode(), level=19))


def main(world_package: str) -> None:
    counties = read_census("county")
    counties["geometry"] = shapely.coverage_simplify(counties.geometry.values, TOLERANCE)
    world = list(read_world(world_package))
    kinds = edge_kinds(counties, world)
    junctions = junctions_of(kinds)

    of_us = us_arcs(counties, kinds, junctions)
    of_world = world_arcs(world, shapely.coverage_union_all(counties.geometry.values))
    lines = list(arc_lines(of_us + of_world))
    write("arcs.tsv.zst", [*lines[: len(of_us)], "world", *lines[len(of_us) :]])
    write("outlines.tsv.zst", list(outline_lines(counties, [arc for _, arc in of_us], junctions)))


if __name__ == "__main__":
    main(sys.argv[1])
