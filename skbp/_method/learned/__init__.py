"""The learned correction to the paper's answer. It is this project's, not the paper's."""
