"""One module for each problem, with its ``FORMATS``, ``from_file`` and ``from_object``.

``from_file`` takes the format that the user or the content names, if any, and gives all the
instances that the file holds.
"""
