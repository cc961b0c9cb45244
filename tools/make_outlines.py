"""Write the outlines of US states and counties, geo/src/places/outlines.tsv.zst.

    pip install zstandard
    npm pack us-atlas@3.0.1
    python tools/make_outlines.py us-atlas-3.0.1.tgz

us-atlas holds the Census Bureau's cartographic boundaries of 2017 (public domain), simplified.
Each line has a name, the state for a county or else nothing, and WKT, with tabs between them.
"""

import json
import sys
import tarfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import zstandard

OUT = Path(__file__).parent.parent / "src" / "places" / "outlines.tsv.zst"

# Higher codes are territories, and within a state they are cities that belong to no county.
LAST_STATE = 56
LAST_COUNTY = 509


def decode_arcs(topology: dict[str, Any]) -> list[list[str]]:
    """Each arc's points as WKT has them. TopoJSON stores whole steps on a grid."""
    scale, origin = topology["transform"]["scale"], topology["transform"]["translate"]

    def along(arc: list[list[int]], axis: int) -> Iterator[float]:
        steps = accumulate(point[axis] for point in arc)
        return (round(step * scale[axis] + origin[axis], 3) for step in steps)

    return [
        [f"{lon} {lat}" for lon, lat in zip(along(arc, 0), along(arc, 1), strict=True)]
        for arc in topology["arcs"]
    ]


def wkt(shape: dict[str, Any], arcs: list[list[str]]) -> str:
    def ring(indexes: list[int]) -> str:
        parts = [arcs[index] if index >= 0 else arcs[~index][::-1] for index in indexes]
        return "(" + ",".join(parts[0][:1] + [point for part in parts for point in part[1:]]) + ")"

    polygons = shape["arcs"] if shape["type"] == "MultiPolygon" else [shape["arcs"]]
    return "MULTIPOLYGON(" + ",".join(f"({','.join(map(ring, rings))})" for rings in polygons) + ")"


def lines(topology: dict[str, Any]) -> Iterator[str]:
    arcs = decode_arcs(topology)
    states = {}
    for shape in topology["objects"]["states"]["geometries"]:
        if int(shape["id"]) <= LAST_STATE:
            states[shape["id"]] = shape["properties"]["name"]
            yield f"{states[shape['id']]}\t\t{wkt(shape, arcs)}"
    for shape in sorted(topology["objects"]["counties"]["geometries"], key=lambda c: c["id"]):
        state = states.get(shape["id"][:2])
        if state not in (None, "Alaska", "District of Columbia"):
            kind = "Parish" if state == "Louisiana" else "County"
            if int(shape["id"][2:]) <= LAST_COUNTY:
                yield f"{shape['properties']['name']} {kind}\t{state}\t{wkt(shape, arcs)}"


if __name__ == "__main__":
    with tarfile.open(sys.argv[1]) as package:
        member = package.extractfile("package/counties-10m.json")
        assert member is not None
        text = "\n".join(lines(json.load(member)))
    OUT.write_bytes(zstandard.compress(text.encode(), level=19))
