"""The numbers by which the kernels say what they did. Runs store them, so a number never changes its meaning."""

from enum import IntEnum

LINES_PER_FILE = 10_000_000  # a rule's position is its file's number times this, plus its line


class Action(IntEnum):
    PIN = 0
    BLOCK = 1
    BOOST = 2
    BURY = 3
    CAP = 4


class Bar(IntEnum):
    """Why one item may not be in another's list."""

    NONE = 0
    SAME_ITEM = 1
    NOT_IN_CATALOG = 2
    UNAVAILABLE = 3
    VARIANT = 4
    BLOCKED = 5
    KNOWN_LINK = 6


class Placed(IntEnum):
    """What put a row in its list."""

    MODEL = 0
    BOOSTED = 1
    BURIED = 2
    PINNED = 3
    FROM_VARIANT = 4  # this and the next three fill a list that the model's candidates leave short
    FROM_NEIGHBOR = 5
    FROM_CATEGORY = 6
    BEST_SELLER = 7
    BORROWED = 8  # a candidate of one of the item's variants
    STANDS_IN = 9  # for a candidate that may not be listed, of which it is a variant
    TYPICAL = 10  # of the lists of the item's category
