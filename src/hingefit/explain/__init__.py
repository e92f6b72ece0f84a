"""What a model says to people: summaries, effects, plots and the report."""
