"""Pin the rows of shipped suites anew: `python benchmarks/pins.py nli-ood ...`. Other rows make another table."""

import sys

from robench.config.suite import load_suite
from robench.data.pins import PINS_FILE, pins_path
from robench.data.sets import choose_pins

if __name__ == "__main__":
    for name in sys.argv[1:]:
        suite, _ = load_suite(name, None, {"pins": None})
        pins_path(name).write_bytes(PINS_FILE.dump_json(choose_pins(suite), indent=1) + b"\n")
