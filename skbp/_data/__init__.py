"""The containers that every other layer passes around, and their validation."""
