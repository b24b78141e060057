"""How well the verifier works: what it finds, how small it makes it, and what it costs."""
