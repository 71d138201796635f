"""The site: ``sphinx-build docs site``, with the ``docs`` extra installed."""

import typer

import qertify
from qertify.cli.app import app

project = "qertify"
release = qertify.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
]
templates_path = ["templates"]
exclude_patterns = ["templates"]
default_role = "literal"
myst_heading_anchors = 3

autodoc_typehints = "none"  # the docstrings give shapes, which say more
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_param = False  # which would repeat the text of arguments that are described together
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"qertify {release}"
html_show_copyright = False


def add_help_of_commands(sphinx, page, source):
    if page != "commands":
        return
    group = typer.main.get_command(app)
    top = group.context_class(group, info_name="qertify", terminal_width=84)
    for name, command in group.commands.items():
        text = command.get_help(command.context_class(command, top, name))
        source[0] += f"\n## {name}\n\n```text\n{text}\n```\n"


def skip_what_others_document(sphinx, kind, name, member, skip, options):
    """Leave out what a class inherits from scikit-learn, Torch, Qiskit or a tuple."""
    function = getattr(member, "fget", None) or getattr(member, "func", member)
    module = getattr(function, "__module__", None) or ""
    return skip or not module.startswith("qertify")


def setup(sphinx):
    sphinx.connect("source-read", add_help_of_commands)
    sphinx.connect("autodoc-skip-member", skip_what_others_document)
