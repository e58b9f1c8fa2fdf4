"""What every layer shares: types, threads, the memory budget, linear algebra and safe files."""
