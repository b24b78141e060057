"""Batches of detections, in forms that compare with ==."""


def as_lists(images):
    return [[column.tolist() for column in image] for image in images]


def unpadded(batch):
    """Each image's boxes, scores and labels. What is cut off must be the stated padding."""
    images = []
    for *columns, count in zip(*batch, strict=True):
        assert all(
            (own[count:] == fill).all() for own, fill in zip(columns, (0, 0, -1), strict=True)
        )
        images.append([column[:count] for column in columns])
    return images
