"""Requests and plans: geometry worked out from shapes alone, never from a user's array."""
