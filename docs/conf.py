"""Sphinx's settings; `make docs` writes the manual to site/."""

from importlib import metadata

project = "fastica_ext"
release = metadata.version(project)
copyright = "2027, the fastica_ext developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"

myst_heading_anchors = 3

# scikit-learn generates these methods, with docstrings that link into its own manual.
_METHODS = ("fit", "partial_fit", "transform", "inverse_transform")
_REQUESTS = [f"set_{name}_request" for name in _METHODS]
autodoc_default_options = {"members": True, "exclude-members": ", ".join(_REQUESTS)}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, in words
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
napoleon_preprocess_types = True  # or a word such as n_channels links to any attribute so named
strip_signature_backslash = True  # keeps the underscore of components_
