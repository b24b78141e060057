"""Two shrinkers: Hypothesis on the builder's choices, then a pass that knows the domain."""
