"""A Debian machine in QEMU, with no network, whose disk forgets everything when it is shut down.

    guest.py up DIR             keep one running until Ctrl-C
    guest.py run DIR SCRIPT     run a script in it, as root
    ISOTOP_GUEST=DIR            makes the tests use it

isotop is in a venv, /opt/isotop, and on the PATH. The users are alice and bob.
"""

import base64
import compileall
import contextlib
import io
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import guest_image

SITE_PACKAGES = "/opt/isotop/lib/python3.11/site-packages"
_SOURCE = Path(__file__).resolve().parents[2] / "src/isotop"
#: For an emulated guest on a busy machine.
_PATIENCE = 600


class Guest:
    def __init__(self, directory):
        self.directory = Path(directory)

    def run(self, script, user="root", *, stdin=b"", check=True, timeout=_PATIENCE):
        """Run `bash -e` to its end. Any user but root runs it in a login session, which stays."""
        sent = script if user == "root" else _in_session(user, script)
        answer = self._ask(sent, stdin, timeout, wait=timeout + 60)
        if check and answer["status"]:
            said = answer["stdout"] + answer["stderr"]
            raise AssertionError(f"exit status {answer['status']} from {script}\n{said}")
        return subprocess.CompletedProcess(
            script, answer["status"], answer["stdout"], answer["stderr"]
        )

    def json(self, script, user="root"):
        return json.loads(self.run(script, user).stdout)

    def put(self, path, text, mode="755"):
        self.run(f"install -D -m {mode} /dev/stdin {shlex.quote(path)}", stdin=text.encode())

    def wait_until(self, script, user="root", timeout=_PATIENCE):
        # From here, so that an interrupted test leaves the guest free.
        deadline = time.monotonic() + timeout
        while self.run(script, user, check=time.monotonic() > deadline).returncode:
            time.sleep(2)

    def log_out(self, user):
        self.run(f"[ ! -S /run/{user}.ssh ] || ssh -S /run/{user}.ssh -O exit localhost")

    def reboot(self):
        before = self._boot_id()
        self.run("systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1 reboot")
        self._wait_for_boot(other_than=before)

    def copy_source(self):
        """Make the working tree's package the guest's. Running programs keep the old one."""
        compileall.compile_dir(_SOURCE, quiet=1)  # the guest would take far longer
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            archive.add(_SOURCE, "isotop")
        self.run(
            f"cd {SITE_PACKAGES}; rm -rf isotop; tar x --no-same-owner; chmod -R go=rX isotop",
            stdin=packed.getvalue(),
        )

    def _boot_id(self):
        return self._ask("cat /proc/sys/kernel/random/boot_id", b"", 60, wait=5)["stdout"]

    def _wait_for_boot(self, other_than=None):
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                if self._boot_id() != other_than:
                    return
            time.sleep(1)
        raise AssertionError(f"the guest did not boot; see {self.directory / 'console.log'}")

    def _ask(self, script, stdin, timeout, wait):
        tag = os.urandom(8).hex()
        stdin = base64.b64encode(stdin).decode()
        request = {"tag": tag, "script": script, "stdin": stdin, "timeout": timeout}
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(wait)
            agent.connect(str(self.directory / "agent"))
            agent.sendall(b"\n" + json.dumps(request).encode() + b"\n")
            with agent.makefile("rb") as lines:
                for line in lines:
                    if tag.encode() in line:  # else it answers a request that was given up
                        return json.loads(line)
        raise AssertionError(f"the guest has gone; see {self.directory / 'console.log'}")


def _in_session(user, script):
    ssh = f"ssh -S /run/{user}.ssh {user}@localhost"
    command = shlex.quote(shlex.join(["bash", "-ec", script]))
    return f"[ -S /run/{user}.ssh ] || {ssh} -MNf; {ssh} {command}"


def _accelerator():
    # Some clouds offer /dev/kvm without the processor's support, and it boots no ordinary kernel.
    supported = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    return "kvm" if supported and os.access("/dev/kvm", os.R_OK | os.W_OK) else "tcg"


@contextlib.contextmanager
def booted(directory, image):
    """A guest with one core and 1 GiB. Its socket and its console's log are in `directory`."""
    guest, agent = Guest(directory), Path(directory, "agent")
    agent.unlink(missing_ok=True)
    options = [
        ("-accel", _accelerator()),
        ("-cpu", "Nehalem"),  # the oldest that numpy's wheels run on
        ("-m", "1024"),
        ("-nic", "none"),
        ("-display", "none"),
        ("-vga", "none"),
        ("-kernel", image / "vmlinuz"),
        ("-initrd", image / "initrd.img"),
        # On a busy host, an emulated timer fails the kernel's check.
        ("-append", "root=/dev/vda rw console=ttyS0 mitigations=off psi=1 no_timer_check"),
        ("-drive", f"file={image / 'disk'},format=raw,if=virtio,snapshot=on"),
        ("-serial", f"file:{guest.directory / 'console.log'}"),
        ("-chardev", f"socket,id=agent,path={agent},server=on,wait=off"),
        ("-device", "virtio-rng-pci"),
        ("-device", "virtio-serial-pci"),
        ("-device", "virtserialport,chardev=agent,name=agent"),
    ]
    command = ["qemu-system-x86_64", *(word for option in options for word in option)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as qemu:
        try:
            while not agent.exists():
                assert qemu.poll() is None, "QEMU did not start"
                time.sleep(0.1)
            guest._wait_for_boot()
            guest.copy_source()
            yield guest
        finally:
            qemu.kill()


def main():
    match sys.argv[1:]:
        case ["up", directory]:
            Path(directory).mkdir(parents=True, exist_ok=True)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with contextlib.suppress(KeyboardInterrupt), booted(directory, guest_image.built()):
                print(f"The guest is up until process {os.getpid()} ends", flush=True)
                signal.pause()
        case ["run", directory, script]:
            result = Guest(directory).run(script, check=False)
            print(result.stdout + result.stderr, end="")
            sys.exit(result.returncode)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
