"""Finding the answer in a reply, and telling when two answers are equal."""
