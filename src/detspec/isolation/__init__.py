"""Running a subject in a process of its own, so that nothing it does can end the run."""
