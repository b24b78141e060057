"""Moving boxes and pixels between an image, a region of it, and a grid of fixed size."""
