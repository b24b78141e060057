"""Two shrinkers: a pass that knows the domain, and Hypothesis on the builder's choices."""
