"""`ica`, `stability`, `center` and `whiten`, and the one recipe behind every door."""
