"""Which anchors are chosen: matching, sampling, mining and clustering."""

from functools import partial

import numpy as np

from tests.planted import Planted


def match(ious, high, low, floor=0, between=-2, near=0):
    if ious.size == 0:
        return np.full(ious.shape[1], -1)
    best, reach = ious.max(axis=0), ious.max(axis=1, keepdims=True)
    rescued = ((ious >= reach - near) & (reach > floor)).any(axis=0)
    return np.where(
        (best >= high) | rescued, ious.argmax(axis=0), np.where(best < low, -1, between)
    )


def match_one_each(ious, high, low, objects=None):
    """Of equals, the last wins, and the thresholds are compared in float64."""
    matches = []
    for column in ious.T.tolist():
        best, owner = max(zip(column, range(len(column)), strict=True), default=(-1, -1))
        matches.append(owner if best > high else -1 if best < low else -2)
    for owner, row in enumerate(ious[:objects] if ious.size else []):
        matches[len(row) - 1 - row[::-1].argmax()] = owner
    return matches


def sample(labels, batch, fraction, whole=int, replace=False, fills=True, lowest=0):
    rng = np.random.default_rng(0)
    positives, negatives = (
        np.flatnonzero(labels > 0),
        np.flatnonzero((lowest <= labels) & (labels < 1)),
    )
    quota = whole(batch * fraction)
    positives = rng.choice(positives, min(quota, len(positives)), replace)
    room = batch - (len(positives) if fills else quota)
    return positives, rng.choice(negatives, min(room, len(negatives)), replace)


def mine(losses, labels, ratio, hidden=-np.inf, capped=True, sign=-1):
    count = ratio * np.count_nonzero(labels)
    count = min(count, np.count_nonzero(labels == 0)) if capped else count
    return np.argsort(sign * np.where(labels > 0, hidden, losses), kind="stable")[:count]


def mine_as_a_mask(losses, labels, ratio):
    order = [i for i in np.argsort(losses, kind="stable")[::-1] if labels[i] == 0]
    return np.isin(np.arange(len(labels)), order[: ratio * max(1, np.count_nonzero(labels))])


def cluster(sizes, anchors, euclidean=False, centre=np.mean, eps=0):
    sizes = sizes.astype(np.result_type(sizes.dtype, np.float32))
    anchors = anchors.astype(sizes.dtype)
    shared = np.minimum(sizes[:, None], anchors).prod(axis=2)
    distances = 1 - shared / (sizes.prod(axis=1)[:, None] + anchors.prod(axis=1) - shared + eps)
    distances = ((sizes[:, None] - anchors) ** 2).sum(axis=2) if euclidean else distances
    nearest = len(anchors) - 1 - distances[:, ::-1].argmin(axis=1)
    clusters = [sizes[nearest == index] for index in range(len(anchors))]
    return nearest, [centre(one, axis=0) if len(one) else np.zeros(2) for one in clusters]


BY_THRESHOLDS, RESCUES = "thresholds-decide-the-rest", "best-anchors-are-positive"
OWN_GROUP = "anchors-come-from-their-group"

FAULTS = [
    Planted(
        "a stray object takes all",
        "match_anchors",
        partial(match, floor=-1),
        BY_THRESHOLDS,
        "deviation",
        shrinks_to={"objects": 1, "anchors": 2},
    ),
    Planted("no ignored band", "match_anchors", partial(match, between=-1), BY_THRESHOLDS),
    Planted("near ties are rescued", "match_anchors", partial(match, near=1e-4), BY_THRESHOLDS),
    Planted(
        "a faint object is not rescued",
        "match_anchors",
        partial(match, floor=1e-3),
        RESCUES,
        shrinks_to={"objects": 1, "anchors": 1},
    ),
    Planted(
        "only 100 objects are rescued",
        "match_anchors",
        partial(match_one_each, objects=100),
        RESCUES,
    ),
    Planted("with replacement", "sample_anchors", partial(sample, replace=True), OWN_GROUP),
    Planted(
        "ignored anchors are negatives",
        "sample_anchors",
        partial(sample, lowest=-1),
        OWN_GROUP,
        shrinks_to={"anchors": 1},
    ),
    Planted(
        "negatives do not fill the batch",
        "sample_anchors",
        partial(sample, fills=False),
        "positives-are-capped-and-negatives-fill",
    ),
    Planted(
        "positives hide behind 0",
        "hard_negatives",
        partial(mine, hidden=0),
        OWN_GROUP,
        shrinks_to={"anchors": 2},
    ),
    Planted("runs out of negatives", "hard_negatives", partial(mine, capped=False), OWN_GROUP),
    Planted(
        "the ratio is fixed",
        "hard_negatives",
        lambda losses, labels, ratio: mine(losses, labels, 3),
        "negatives-keep-their-ratio",
    ),
    Planted(
        "takes the easiest",
        "hard_negatives",
        partial(mine, hidden=np.inf, sign=1),
        "hardest-negatives-are-taken",
        shrinks_to={"anchors": 3},
    ),
    Planted(
        "Euclidean distance",
        "cluster_anchors",
        partial(cluster, euclidean=True),
        "sizes-join-the-anchor-they-overlap-most",
        shrinks_to={"sizes": 1, "anchors": 2},
    ),
    Planted(
        "the median",
        "cluster_anchors",
        partial(cluster, centre=np.median),
        "anchors-move-to-their-mean",
        shrinks_to={"sizes": 3, "anchors": 1},
    ),
]

VARIANTS = [
    Planted(
        "all ties",
        "match_anchors",
        match,
        settings={"dtypes": ["float32", "float16"]},
        conventions={"rescue": "all_ties", "rescue_floor": "overlap"},
    ),
    Planted(
        "thresholds only", "match_anchors", partial(match, floor=1), conventions={"rescue": "none"}
    ),
    Planted(
        "one each",
        "match_anchors",
        match_one_each,
        conventions={"high_cmp": ">", "rescue": "one", "rescue_target": "rescuer"},
    ),
    Planted("random", "sample_anchors", sample, conventions={"quota": "floor"}),
    Planted(
        "nearest", "sample_anchors", partial(sample, whole=round), conventions={"quota": "nearest"}
    ),
    Planted("indices", "hard_negatives", mine, conventions={"min_positives": 0}),
    Planted("a mask", "hard_negatives", mine_as_a_mask, conventions={"min_positives": 1}),
    Planted(
        "the last of ties, with eps",
        "cluster_anchors",
        partial(cluster, eps=1e-7),
        settings={"dtypes": ["float32", "float16", "uint8"]},
    ),
]
