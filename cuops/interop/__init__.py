"""Adapters for other libraries' arrays. Each is imported when its first array arrives."""
