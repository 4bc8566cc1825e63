"""Time a whole command, from the shell's point of view."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from benchmarks.parties import Figures


def time_command(*arguments):
    """Run `ppdm ARGUMENTS --json`, sampling the memory of its largest process as it goes."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        start, memory = time.perf_counter(), 0
        command = [sys.executable, "-m", "ppdm", *map(str, arguments), "--json"]
        process = psutil.Popen(command, stdout=out, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                memory = max(memory, *(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.05)
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        if not (printed := out.read()):
            raise SystemExit(f"{command} failed: {errors.read().decode()}")
    receipt = json.loads(printed).get("receipt", {})
    return Figures(seconds, receipt.get("bytes_sent", 0), receipt.get("rounds", 0), memory)
