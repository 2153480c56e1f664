"""The back ends that run models; the only code that imports torch or an HTTP client."""
