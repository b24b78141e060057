"""The pytest plugin. Every project's test run loads it, so it imports nothing heavy."""
