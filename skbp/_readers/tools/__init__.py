"""The logs of evaluation tools, one file per tool."""
