#!/usr/bin/python3
"""Runs, as root in the guest, each script that the host sends over a virtio serial port."""

import base64
import json
import os
import subprocess
import tempfile
import time


def run(request):
    # Files, as a pipe would be held open by whatever the script leaves running.
    stdin, stdout, stderr = files = [tempfile.TemporaryFile(dir="/run") for _ in range(3)]  # noqa: SIM115
    stdin.write(base64.b64decode(request["stdin"]))
    stdin.seek(0)
    # The agent is never killed for memory, but its scripts are like any other program.
    script = f"echo 0 > /proc/self/oom_score_adj; {request['script']}"
    command = ["timeout", "--kill-after=5", str(request["timeout"]), "bash", "-ec", script]
    status = subprocess.call(command, stdin=stdin, stdout=stdout, stderr=stderr)
    answer = {"tag": request["tag"], "status": status}
    for name, file in zip(("stdin", "stdout", "stderr"), files, strict=True):
        with file:
            file.seek(0)
            if file is not stdin:
                answer[name] = file.read().decode(errors="replace")
    return answer


def main():
    port, pending = os.open("/dev/virtio-ports/agent", os.O_RDWR), b""
    while True:
        if not (more := os.read(port, 1 << 16)):  # no one is connected
            time.sleep(0.2)
        *lines, pending = (pending + more).split(b"\n")
        for line in lines:
            try:
                request = json.loads(line)
            except ValueError:  # its start was sent before the guest had booted
                continue
            answer = b"\n" + json.dumps(run(request)).encode() + b"\n"
            while answer:
                answer = answer[os.write(port, answer[:32768]) :]


main()
