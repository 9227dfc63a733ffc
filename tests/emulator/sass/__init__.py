"""Runs the sm_90 machine code that NVRTC emits, with threads as NumPy lanes, and counts its work.

NVIDIA does not document what the instructions do. Their meaning here is inferred from the
compiler's output and from PTX's manual. See docs/emulator.md.
"""
