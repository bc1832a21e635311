"""Tunes a NumPy function on the CPU: the squared distances between two sets of points."""

import numpy as np

import tunewright


@tunewright.tunable(
    space={"method": ["differences", "products"], "rows": [512, 8, 32, 128]},
    key=["a", "b"],
)
def distances(a, b, *, method, rows):
    result = np.empty((len(a), len(b)), a.dtype)
    for start in range(0, len(a), rows):
        part = a[start : start + rows]
        if method == "differences":
            block = ((part[:, None] - b) ** 2).sum(-1)
        else:
            block = (part**2).sum(1)[:, None] - 2 * part @ b.T + (b**2).sum(1)
        result[start : start + rows] = block
    return result


if __name__ == "__main__":
    a, b = np.random.default_rng(0).standard_normal((2, 256, 64), dtype=np.float32)
    print("nearest to the first point:", distances(a, b)[0].argmin())
    print("winner:", distances.best_config)
    print(tunewright.summary())
