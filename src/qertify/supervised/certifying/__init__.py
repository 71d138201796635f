"""From a table to a certificate: splitting the rows, training on each split, and the bounds."""
