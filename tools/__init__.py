"""The programs that write generated pages and recordings."""
