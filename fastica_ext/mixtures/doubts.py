def warnings_for(result): return []
