"""Other people's files: records, then items and responses, then one join."""
