"""One-to-one matching of predictions to objects."""
