"""Records as scores, joined across models by question."""
