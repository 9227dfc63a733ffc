"""Programs that use cuops. They are not installed with it."""
