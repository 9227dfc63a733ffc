"""Other libraries' functions, with their arguments, defaults and layouts. None imports one."""
