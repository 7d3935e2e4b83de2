"""Sizes past which input is refused. docs/limits.md lists them."""

CONFIG_BYTES = 250_000
CONFIG_VALUES = 100_000  # after YAML aliases are expanded
CONFIG_DEPTH = 20
NAME_CHARACTERS = 200
COLUMNS = 20_000
CLASSES = 1_000
LARGEST_TARGET = 1e38  # LightGBM holds targets as float32, and variances take fourth powers
UNPACKED_BYTES = 8 * 2**30  # of one gzip or zip archive, workbook or model file
IDX_BYTES = 2**30  # as an IDX header or an npz array declares it
TRIALS = 10_000
FOLDS = 1_000
REPEATS = 1_000
ESTIMATORS = 100_000  # trees, rounds or bagged members
SHEET_CELLS = 100_000_000  # of an .xlsx sheet, up to its farthest value
EXPRESSION_CHARACTERS = 5_000
EXPRESSION_DEPTH = 100
EXPRESSION_PIECES = 256  # cells that concat joins into one text, through any chain of columns
EXPRESSION_TEXT = 250_000_000  # characters in the distinct values of all derived columns
