"""Choose the colours of classes, and measure how far apart they are.

Okabe and Ito's eight come first. Each further colour is the one that lies furthest from all before
it, from the grey of a missing value and from a map's background (Glasbey's method). A distance is
Euclidean in OKLab, times 100, and is the least over ordinary vision and simulated protanopia,
deuteranopia and tritanopia (Machado, Oliveira and Fernandes, 2009, at full severity).

It prints the palette for pictures/src/colour.rs, and the least distances for docs/pictures.md.
"""

import itertools

import numpy as np
from numpy.typing import ArrayLike, NDArray

SIZE = 40
OKABE_ITO = [0x0072B2, 0xE69F00, 0x009E73, 0xCC79A7, 0x56B4E9, 0xD55E00, 0xF0E442, 0x3C3C3C]
RESERVED = [0xBEBEBE, 0xF4F5F6]

# Paler colours fade into the background, and darker ones all look black on a dim screen.
LIGHTNESS = (28, 91)

# Most readers have ordinary vision, so for them the colours should be this much further apart.
ORDINARY_MARGIN = 1.7

# Each acts on linear red, green and blue.
VISIONS: dict[str, ArrayLike] = {
    "ordinary": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_CONES = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
TO_OKLAB = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]


def as_seen(colours: ArrayLike) -> NDArray[np.float64]:
    """Give colours such as 0xRRGGBB in OKLab: by vision, then by colour."""
    channels = (np.asarray(colours)[:, None] >> [16, 8, 0] & 255) / 255
    linear = np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    seen = np.array([linear @ np.transpose(vision) for vision in VISIONS.values()]).clip(0, 1)
    return np.asarray(100 * np.cbrt(seen @ np.transpose(TO_CONES)) @ np.transpose(TO_OKLAB))


def least_distances(colours: list[int]) -> NDArray[np.float64]:
    """Give the distance between the two nearest colours, for each vision."""
    seen = as_seen(colours)
    first, second = np.triu_indices(len(colours), 1)
    return np.asarray(np.linalg.norm(seen[:, first] - seen[:, second], axis=2).min(axis=1))


def choose() -> list[int]:
    """Give the palette."""
    steps = itertools.product(range(0, 256, 15), repeat=3)
    candidates = np.array([red << 16 | green << 8 | blue for red, green, blue in steps])
    lightness = as_seen(candidates)[0, :, 0]
    candidates = candidates[(lightness > LIGHTNESS[0]) & (lightness < LIGHTNESS[1])]
    seen = as_seen(candidates)

    palette = list(OKABE_ITO)
    while len(palette) < SIZE:
        apart = np.linalg.norm(seen[:, :, None] - as_seen(palette + RESERVED)[:, None], axis=3)
        apart[0] /= ORDINARY_MARGIN
        palette.append(int(candidates[apart.min(axis=(0, 2)).argmax()]))
    return palette


if __name__ == "__main__":
    chosen = choose()
    print(", ".join(f"0x{colour:06x}" for colour in chosen))
    print("classes", *VISIONS)
    for count in 8, 12, 16, 24, SIZE:
        print(count, *least_distances(chosen[:count]).round(1))
