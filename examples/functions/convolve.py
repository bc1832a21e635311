"""Tunes a CUDA C++ kernel through CuPy: its `-D` parameters and the size of its blocks."""

import functools
from pathlib import Path

import cupy

import tunewright

SOURCE = Path(__file__).with_suffix(".cu").read_text()

SPACE = {
    "BLOCK_X": [32, 16, 48, 64, 96, 128, 192, 256],
    "BLOCK_Y": [8, 1, 2, 4, 16, 32],
    "TILE_X": [1, 2, 3, 4],
    "TILE_Y": [1, 2, 3, 4, 6, 8],
    "SHARED": [0, 1],
    "UNROLL": [0, 1],
}
CONSTRAINTS = [
    "32 <= BLOCK_X * BLOCK_Y <= 1024",
    "TILE_X * TILE_Y <= 16",
    "SHARED == 0 or (BLOCK_X * TILE_X + 8) * (BLOCK_Y * TILE_Y + 8) * 4 <= 49152",
]


@functools.cache
def kernel_with(**macros):
    options = tuple(f"-D{name}={value}" for name, value in macros.items())
    return cupy.RawKernel(SOURCE, "convolve", options)


def launch(image, weights, **config):
    """For a contiguous image of float32, and 9 by 9 weights."""
    height, width = (size - len(weights) + 1 for size in image.shape)
    out = cupy.empty((height, width), cupy.float32)
    block = (config["BLOCK_X"], config["BLOCK_Y"])
    grid = (-(-width // (block[0] * config["TILE_X"])), -(-height // (block[1] * config["TILE_Y"])))
    kernel_with(**config)(grid, block, (out, image, weights, cupy.int32(height), cupy.int32(width)))
    return out


convolve = tunewright.tunable(space=SPACE, constraints=CONSTRAINTS, key=["image"], trials=64)(
    launch
)

if __name__ == "__main__":
    random = cupy.random.default_rng(0)
    image = random.standard_normal((2056, 2056), dtype=cupy.float32)
    convolve(image, random.standard_normal((9, 9), dtype=cupy.float32))
    print("winner:", convolve.best_config)
    print(tunewright.summary())
