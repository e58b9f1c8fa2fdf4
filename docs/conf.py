"""Sphinx's settings; `make docs` writes the manual to site/."""

from importlib import metadata

project = "fastica_ext"
release = metadata.version(project)
copyright = "2027, the fastica_ext developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"

myst_heading_anchors = 3

autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, in words
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
