"""Run a function over an array by tiles, and blend its results in bounded memory."""
