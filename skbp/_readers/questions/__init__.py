"""Records as questions: which column means what, the options and the gold answer."""
