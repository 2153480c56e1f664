"""From questions to logits: model specs, prompts and the cache."""
