"""The labels of anchors that have no object."""

BACKGROUND, IGNORED = -1, -2
