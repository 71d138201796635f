"""The rows that ``certify`` draws for each side of its first split, before it looks for copies."""

import numpy as np

from qertify.supervised.certifying.splitting import Split, split_table


def split_rows(y, **options):
    features = np.random.default_rng(0).normal(size=(len(y), 3))
    split = split_table(features, np.asarray(y), **options)
    return Split(split.training, split.certifying)
