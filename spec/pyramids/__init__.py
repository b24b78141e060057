"""Feature pyramids: their sizes, the top-down pass, and the level of a region."""
