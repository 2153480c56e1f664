"""Sphinx settings."""

import skbp

project = "skbp"
release = skbp.__version__
copyright = "the skbp developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,TransformerMixin,NDArrayOperatorsMixin",
    "exclude-members": "get_metadata_routing,set_fit_request,set_output,set_score_request",
}
napoleon_use_ivar = True
