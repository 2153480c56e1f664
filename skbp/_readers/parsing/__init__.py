"""From the bytes of any file to records that remember their place."""
