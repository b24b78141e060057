"""Timings of detspec's implementations beside their peers, with the results compared."""
