from .datasets import Dataset as Dataset
from .datasets import is_regression as is_regression
from .datasets import load_dataset as load_dataset
from .generators import SYNTHETIC as SYNTHETIC
from .generators import synthetic as synthetic
from .tables import read_table as read_table
from .writing import csv_text as csv_text
