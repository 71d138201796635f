"""One module for each problem, with its ``FORMATS``, ``from_file`` and ``from_object``.

The other modules hold what these share. ``from_file`` takes the format that the user or the content
names, if any, and gives all the instances that the file holds.
"""
