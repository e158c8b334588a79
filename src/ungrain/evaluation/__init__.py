"""Scores, folders of pairs, and the public benchmarks' files."""
