"""Run a robench command, and write down the time of its Python call and the matrix products that it made."""

import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

operations: Counter[str] = Counter()


def count_products() -> None:
    import torch
    import transformers

    from robench.models import kernels

    _ = transformers.AutoModel, transformers.AutoTokenizer  # a Python user has imported these already
    if not hasattr(kernels, "Product"):  # an earlier release, given with --source
        return
    multiply = kernels.Product.__call__

    def counted(product, inputs, *arguments, **options):
        passes = 1 + (torch.is_grad_enabled() and inputs.requires_grad) * (1 if product.is_frozen else 2)
        weights = sum(layer.weight.numel() for layer in product.layers)
        operations[str(product.dtype)] += 2 * passes * len(inputs) * weights
        return multiply(product, inputs, *arguments, **options)

    kernels.Product.__call__ = counted


def main() -> None:
    out, command, *_ = sys.argv[1:]
    if command not in ("leaderboard", "report"):
        count_products()
    from robench.cli import main as robench

    started = time.perf_counter()
    status = robench(sys.argv[2:], standalone_mode=False)
    seconds = time.perf_counter() - started
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]  # getrusage counts the parent's too
    Path(out).write_text(json.dumps({"status": status, "call": seconds, "peak": int(peak), **operations}))


if __name__ == "__main__":
    main()
