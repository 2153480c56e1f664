"""Estimators that fuse a pool's answers, and the domains that they use."""
