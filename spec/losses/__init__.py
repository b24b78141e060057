"""Training losses, judged by their values and their gradients."""
