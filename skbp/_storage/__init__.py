"""Our own file formats, written and read in one place."""
