"""Which recent days to hide, so that a model can learn to predict them from the days before."""

import numpy as np

ENOUGH_ROWS = 2000
ENOUGH_SHARE = 0.03
MOST_SHARE = 0.25  # of the rows, in one window
MOST_HIDDEN_SHARE = 0.5  # in all windows together


def window_length(rows_by_age: np.ndarray, usual: int) -> int:
    """Days in a window: `usual`, but more for sparse input and fewer for a short history. 0 if no day can be spared."""
    newer = np.cumsum(rows_by_age)
    shortest = int(np.searchsorted(newer, min(ENOUGH_ROWS, ENOUGH_SHARE * newer[-1]))) + 1
    longest = int(np.searchsorted(newer, MOST_SHARE * newer[-1], "right"))
    length = min(max(usual, shortest), longest)
    return length if length >= shortest else 0


def hidden_days(rows_by_age: np.ndarray, window: int, most: int) -> list[int]:
    """For each of up to `most` views, the newest days that it lacks. The oldest `window` of them are its labels."""
    newer = np.cumsum(rows_by_age)
    days = range(window, min(window * most, len(newer)) + 1, window) if window else ()
    return [count for count in days if newer[count - 1] <= MOST_HIDDEN_SHARE * newer[-1]]
