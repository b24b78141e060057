"""Objects and anchors with many tied IoUs."""

import numpy as np


def objects_and_anchors(seed, objects, anchors, dtype="float32"):
    """Anchors sweep from left to right. Some boxes are twins, strays, inverted or not finite."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 40, (objects + anchors, 2)) // [1, 4]
    corners[objects:, 0].sort()
    both = np.hstack([corners, corners + rng.integers(-1, 9, corners.shape)]).astype(dtype)
    both *= np.array([1, 0.1, 1 / 3][seed % 3] if "float" in dtype else 1, dtype)
    both[objects // 2], both[objects // 3] = both[0], both[objects // 3] + 100
    if "float" in dtype and seed % 2:
        both.flat[rng.integers(both.size, size=6)] = [np.nan, np.inf, -np.inf] * 2
    return both[:objects], both[objects:]
