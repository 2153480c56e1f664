"""How the data that the demo and the tutorials bundle was made."""
