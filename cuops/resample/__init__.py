"""Resampling by spans: resize, scale and translate, nearest upsampling, and their gradients."""
