"""Non-maximum suppression, and the judge of selections that all detector heads share."""
