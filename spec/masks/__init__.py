"""Binary masks and label maps: overlap, run lengths, boxes, mean IoU and panoptic quality."""
