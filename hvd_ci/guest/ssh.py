"""ssh between containers, for any user id and on a read-only root. This file stands alone.

ssh.py install     as root in a build: installs OpenSSH by apt, and these programs. It
                   makes no host key, and leaves any that the image had.

hvd-sshd [--port N] [--keys DIR] [SSHD'S OPTIONS]
    Serves until it is stopped, with a host key that it makes now. It admits its own user, by the
    keys in DIR/authorized_keys. A login has the environment in which hvd-sshd was started.
ssh ...
    OpenSSH's, also for a user id that has no name. HVD_SSH_CONFIG may name its settings file.
hvd-user COMMAND...
    Runs any other command so that such a user id has a name.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import pwd
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

PACKAGES = ("openssh-client", "openssh-server", "libnss-wrapper")
# Only root may listen on 22.
PORT = 2222
CONFIG_VARIABLE = "HVD_SSH_CONFIG"
SERVER = "/usr/local/bin/hvd-sshd"
AS_USER = "/usr/local/bin/hvd-user"
# Of a user id that has none.
NAME = "hvd"
# Every container has its own, even on a read-only root, and keys in it never reach a disk.
MEMORY = Path("/dev/shm")

_INSTALLED = Path("/usr/local/lib/hvd-ci/ssh.py")
_SELF = (sys.executable, "-I", "-S", str(_INSTALLED))
_SSHD, _SSH = "/usr/sbin/sshd", "/usr/bin/ssh"
# Where an sshd that runs as root confines the part of itself that meets strangers.
_CONFINEMENT = Path("/run/sshd")
_SETTINGS = {
    "UsePAM": "no",
    "PasswordAuthentication": "no",
    "ChallengeResponseAuthentication": "no",
    # Kubernetes mounts keys as root's, in a folder that all may write to.
    "StrictModes": "no",
    # A launcher logs in once for each rank, all at the same moment.
    "MaxStartups": "1024",
    "PidFile": "none",
    "LogLevel": "ERROR",
    "Subsystem": "sftp /usr/lib/openssh/sftp-server",
}


def main(arguments: list[str]) -> int:
    kind, rest = arguments[0], arguments[1:]
    if kind == "client":
        config = os.environ.get(CONFIG_VARIABLE)
        _become([_SSH, *(["-F", config] if config else []), *rest], _for_openssh())
    if kind == "login":
        _login(rest[0])
    if kind == "user":
        _as_user(rest)
    return _install() if kind == "install" else _serve(rest)


def make_key(path: Path) -> None:
    argv = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(path)]
    subprocess.run(argv, env=_for_openssh(), stdin=subprocess.DEVNULL, check=True)


def _install() -> int:
    earlier = _host_keys()
    if not shutil.which("apt-get"):
        if not Path(_SSHD).exists():
            sys.exit("error: the base image has no sshd, and no apt to install one. Add OpenSSH.")
    elif not _INSTALLED.exists():
        # A build that is cut off leaves no layer, so dpkg need not wait for the disk.
        apt = ["apt-get", "-o", "Acquire::Retries=3", "-o", "Dpkg::Options::=--force-unsafe-io"]
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        install = ["install", "-y", "--no-install-recommends", *PACKAGES]
        for words in (["update"], install, ["clean"]):
            if subprocess.call([*apt, *words], env=env):
                return 1
        shutil.rmtree("/var/lib/apt/lists")
    for key in _host_keys() - earlier:
        key.unlink()
    _CONFINEMENT.mkdir(0o755, exist_ok=True)
    _INSTALLED.parent.mkdir(parents=True, exist_ok=True)
    _INSTALLED.write_bytes(Path(__file__).read_bytes())
    for kind, name in {"serve": SERVER, "client": "/usr/local/bin/ssh", "user": AS_USER}.items():
        program = Path(name)
        program.write_text(f'#!/bin/sh\nexec {_quoted(*_SELF, kind)} "$@"\n')
        program.chmod(0o755)
    return 0


def _host_keys() -> set[Path]:
    return set(Path("/etc/ssh").glob("ssh_host_*"))


def _quoted(*words: str) -> str:
    return " ".join(map(shlex.quote, words))


def _for_openssh() -> dict[str, str]:
    """Return an environment in which OpenSSH's programs run for this user id."""
    # A cell's own libcrypto is not the one that OpenSSH was built for.
    env = {k: v for k, v in os.environ.items() if k not in ("LD_LIBRARY_PATH", "LD_PRELOAD")}
    name = NAME
    with contextlib.suppress(KeyError):
        user = pwd.getpwuid(os.getuid())
        listed = "NSS_WRAPPER_PASSWD" not in env  # Or else its name goes with LD_PRELOAD.
        if listed and user.pw_shell.endswith("sh") and Path(user.pw_dir) == _home():
            return env
        name = user.pw_name
    if os.getuid() == 0:
        return env
    # OpenSSH refuses a user with no name or no shell, and looks for keys only in the listed home.
    return _named(name, env)


def _named(name: str, env: dict[str, str]) -> dict[str, str]:
    """Return `env` with nss_wrapper set up to give this user id a name."""
    users = MEMORY / f"hvd-ssh-passwd-{os.getuid()}"
    with tempfile.NamedTemporaryFile("w", dir=MEMORY, delete=False) as file:
        file.write(f"{name}:x:{os.getuid()}:{os.getgid()}::{_home()}:/bin/sh\n")
    Path(file.name).replace(users)
    env.update(NSS_WRAPPER_PASSWD=str(users), NSS_WRAPPER_GROUP="/etc/group")
    return {**env, "LD_PRELOAD": f"libnss_wrapper.so {env.get('LD_PRELOAD', '')}".strip()}


def _as_user(command: list[str]) -> NoReturn:
    env = dict(os.environ)
    try:
        env["USER"] = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        env = _named(NAME, env)
    if not command:
        sys.exit("usage: hvd-user COMMAND...")
    # bash finds the command, and reports one that is missing as any shell would.
    _become(["/bin/bash", "--norc", "-c", 'exec "$@"', "hvd-user", *command], env)


def _home() -> Path:
    """Return the folder in which ssh looks for keys."""
    if os.getuid() == 0:
        return Path(pwd.getpwuid(0).pw_dir)
    return Path(os.environ.get("HOME") or "/")


def _serve(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("hvd-sshd", epilog="Other options go to sshd.")
    parser.add_argument("--port", type=int, default=PORT)
    parser.add_argument("--keys", type=Path, default=_home() / ".ssh", metavar="DIR")
    given, for_sshd = parser.parse_known_args(arguments)
    with contextlib.suppress(OSError):
        _CONFINEMENT.mkdir(0o755)  # Some engines mount an empty /run.
    with tempfile.TemporaryDirectory(prefix="hvd-sshd-", dir=MEMORY) as folder:
        key, config = Path(folder, "host_key"), Path(folder, "sshd_config")
        make_key(key)
        settings = {
            **_SETTINGS,
            "Port": given.port,
            "HostKey": f'"{key}"',
            "AuthorizedKeysFile": '"{}"'.format(
                str(given.keys.absolute() / "authorized_keys").replace("%", "%%")
            ),
            "ForceCommand": "exec " + _quoted(*_SELF, "login", str(os.getpid())),
        }
        config.write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        argv = [_SSHD, "-D", "-e", "-f", str(config), *for_sshd]
        return _outlive(subprocess.Popen(argv, env=_for_openssh()))


def _outlive(sshd: subprocess.Popen[bytes]) -> int:
    """Wait for sshd. As a container's first process, also reap what logins leave behind."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os.kill(sshd.pid, signal.SIGTERM))
    while True:
        ended, status = os.wait()
        if ended == sshd.pid:
            return 1 if status else 0


def _login(server: str) -> NoReturn:
    """Run a login's command with the server's environment, since sshd passes on next to none.

    The variables come from the server's memory, so no file holds a secret.
    """
    entries = Path(f"/proc/{server}/environ").read_bytes().split(b"\0")
    env = {k: v for k, v in os.environ.items() if not k.startswith(("NSS_WRAPPER_", "LD_PRELOAD"))}
    env.update(os.fsdecode(entry).partition("=")[::2] for entry in entries if entry)
    command = env.pop("SSH_ORIGINAL_COMMAND", None)
    # With no --norc, bash would notice sshd and read the files of an interactive shell.
    _become(["/bin/bash", *(["--norc", "-c", command] if command else [])], env)


def _become(argv: list[str], env: dict[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(argv[0], argv, env)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
