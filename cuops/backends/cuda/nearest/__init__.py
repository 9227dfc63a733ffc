"""Resizes that only move elements: by index tables, and by whole factors."""
