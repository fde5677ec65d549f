"""The QWERTY layout."""

ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def neighbouring_keys(letter: str) -> str:
    for row, keys in enumerate(ROWS):
        if (column := keys.find(letter.lower())) >= 0:
            places = [(row, column - 1), (row, column + 1), (row - 1, column), (row - 1, column + 1)]
            places += [(row + 1, column - 1), (row + 1, column)]
            near = "".join(ROWS[y][x] for y, x in places if 0 <= y < 3 and 0 <= x < len(ROWS[y]))
            return near.upper() if letter.isupper() else near
    return ""
