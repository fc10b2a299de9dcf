"""Time a verified conversion of an untrained MobileNetV2 `.keras` file, beside Keras alone.

The baseline is a process that imports Keras, loads the file and calls the model once. The two take
turns, and the least of each is kept. CPU time includes child processes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAVE = "import sys, keras; keras.applications.MobileNetV2(weights=None).save(sys.argv[1])"
CALL = "import sys, keras; keras.models.load_model(sys.argv[1])(keras.ops.zeros((1, 224, 224, 3)))"


def seconds(*arguments: str) -> tuple[float, float]:
    """The elapsed time and the CPU time of Python with these arguments."""
    start, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    elapsed, after = time.perf_counter() - start, os.times()
    user = after.children_user - before.children_user
    return elapsed, user + after.children_system - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        file, output = (str(Path(folder, name)) for name in ("model.keras", "model.onnx"))
        seconds("-c", SAVE, file)
        convert = ("-m", "tfconv", file, "--output", output, "--require-verified")
        pairs = [(seconds("-c", CALL, file), seconds(*convert)) for _ in range(runs)]
    for index, kind in enumerate(("elapsed", "CPU")):
        keras, tfconv = (min(pair[side][index] for pair in pairs) for side in (0, 1))
        print(f"{kind}: Keras {keras:.2f} s, tfconv {tfconv:.2f} s, {tfconv / keras:.2f} times")


if __name__ == "__main__":
    main()
