"""A module for each convention of resampling: where it samples, and how it weighs and rounds."""
