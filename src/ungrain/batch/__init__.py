"""Whole shoots at once: `planning.plan` turns paths into jobs, and `running.run` turns jobs into outcomes."""
