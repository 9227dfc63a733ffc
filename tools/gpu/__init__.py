"""Everything to run on a card, in stages that stop in time and resume. See docs/gpu.md."""
