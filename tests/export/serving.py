"""Runs ONNX files in one process that has onnxruntime, and in which TensorFlow, Keras and baselines can't be imported.

Run as a program, this file is that process. It answers requests until its input ends.
"""

import contextlib
import io
import json
import runpy
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np

BLOCKED = ("tensorflow", "keras", "tf2onnx", "baselines")


class Server:
    def __init__(self, environment):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, __file__], env=environment, text=True, **pipes)

    def run(self, file, inputs):
        """The file's outputs by name."""
        arrays = Path(f"{file}.npz").absolute()
        np.savez(arrays, **inputs)
        self._ask("run_file", str(Path(file).absolute()), str(arrays))
        with np.load(arrays) as outputs:
            return dict(outputs)

    def run_program(self, *args):
        """What a Python program prints there."""
        return self._ask("run_program", *map(str, args))

    def _ask(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        failure, printed = json.loads(self.process.stdout.readline())
        assert not failure, failure
        return printed


def run_file(file, arrays):
    import onnxruntime

    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    with np.load(arrays) as inputs:
        outputs = session.run(None, dict(inputs))
    np.savez(arrays, **{port.name: output for port, output in zip(session.get_outputs(), outputs, strict=True)})


def run_program(*args):
    sys.argv = list(args)
    runpy.run_path(args[0], run_name="__main__")


if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(BLOCKED))
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        failure = None
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                globals()[name](*arguments)
            except (Exception, SystemExit):
                failure = traceback.format_exc()
        print(json.dumps([failure, printed.getvalue()]), flush=True)
