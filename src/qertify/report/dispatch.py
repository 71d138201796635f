"""``report``: from any result to its page."""

import pkgutil
from dataclasses import replace

from qertify.base.files import PathLike
from qertify.base.imports import load_module
from qertify.models.predictor import unwrap
from qertify.report import pages
from qertify.report.page import Page, page


def report(result: object, path: PathLike | None = None) -> Page:
    """Draw a result as one HTML page. Call it as ``qertify.report``.

    Args:
        result: Any result that qertify returned, a trained predictor, or a circuit.
        path: Where to write the page.

    Returns:
        The page, which shows itself in a notebook, and has ``.save(path)``.
    """
    for module in pkgutil.iter_modules(pages.__path__):
        load_module(f"{pages.__name__}.{module.name}")
    found = unwrap(result)
    shown = page(found.core)
    shown = replace(shown, verdict=" ".join([shown.verdict, *found.remarks()]))
    if path is not None:
        shown.save(path)
    return shown
