"""Enter a new mount namespace, lay an overlay on an image, and exec a command.

This program runs before every launch, so it imports little.

    enter_overlay.py STATUS_FD IMAGE LAYER [SOURCE TARGET ro|rw]... -- COMMAND...

Each SOURCE appears at its TARGET. With an empty IMAGE that is all.
It writes to STATUS_FD why there can be no overlay, or else READY and, if the command does not
start, the error's number.
"""

# pathlib is slow to import.
# ruff: noqa: PTH102, PTH109, PTH116, PTH123

import ctypes
import os
import signal
import sys

# The command's variables come under this prefix, since they might mislead this interpreter.
PREFIX = "HVD_CI_INSIDE_"
READY = "ready "
_MARK = "HVD_CI_STARTED_BY"
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 1, 32, 4096, 16384, 1 << 19
# nosuid, nodev and noexec have the same bits in `statvfs` as in `mount`.
_RESTRICTIONS = 2 | 4 | 8


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, flags: int, kind: str = "", options: str = "") -> None:
    words = [os.fsencode(word) or None for word in (source, target, kind, options)]
    _call("mount", *words[:3], ctypes.c_ulong(flags), words[3])


def _unshare(image: str) -> None:
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        # In a user namespace root would lose its rights over the files of other users.
        _call("unshare", _NEW_MOUNTS)
        return
    owner = os.stat(image) if image else None
    if owner and (owner.st_uid, owner.st_gid) != (user, group):
        raise OSError("the image belongs to another user or group")
    _call("unshare", _NEW_MOUNTS | _NEW_USERS)
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def _attribute_options(work: str) -> str:
    """Choose the overlay's kind of extended attributes, and raise if the disk has neither.

    Without them an overlay still mounts, but a folder cannot be replaced.
    """
    try:
        os.setxattr(work, "trusted.hvd-ci", b"")
    except OSError:
        os.setxattr(work, "user.hvd-ci", b"")
        return ",userxattr"
    return ""


def _enter(image: str, layer: str, mounts: list[str]) -> None:
    _unshare(image)
    _mount("", "/", _RECURSIVE | _SLAVE)
    # All are opened first, since one's target may cover another's source.
    sources = [f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in mounts[::3]]
    for source, target, mode in zip(sources, mounts[1::3], mounts[2::3], strict=True):
        _mount(source, target, _BIND | _RECURSIVE)
        if mode == "ro":
            # A user namespace may not lift what the machine has set.
            kept = os.statvfs(target).f_flag & _RESTRICTIONS
            _mount("", target, _BIND | _REMOUNT | _READ_ONLY | kept)
    if image:
        _lay_over(image, layer)
    # The working folder may be one that was just covered.
    os.chdir(os.getcwd())


def _lay_over(image: str, layer: str) -> None:
    folders = {"lowerdir": image, "upperdir": f"{layer}/upper", "workdir": f"{layer}/work"}
    os.mkdir(folders["upperdir"])
    os.mkdir(folders["workdir"])
    # By descriptor, since a comma or colon in a path would be read as syntax.
    named = (f"{key}=/proc/self/fd/{os.open(path, os.O_PATH)}" for key, path in folders.items())
    options = ",".join(named) + _attribute_options(folders["workdir"])
    try:
        # From Linux 5.10: the end of a launch then does not wait for the whole disk to be synced.
        _mount("overlay", image, 0, "overlay", f"{options},volatile")
    except OSError:
        _mount("overlay", image, 0, "overlay", options)
    if os.statvfs(image).f_flag & os.ST_RDONLY:
        raise OSError("the overlay cannot be written")


def main(arguments: list[str]) -> int:
    end = arguments.index("--")
    (descriptor, image, layer, *mounts), command = arguments[:end], arguments[end + 1 :]
    status = int(descriptor)
    os.set_inheritable(status, False)
    try:
        _enter(image, layer, mounts)
    except OSError as error:
        os.write(status, os.fsencode(error.strerror or str(error)))
        return 1
    env = {k.removeprefix(PREFIX): v for k, v in os.environ.items() if k.startswith(PREFIX)}
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.write(status, READY.encode())
    try:
        os.execvpe(command[0], command, {**env, _MARK: os.environ[_MARK]})
    except OSError as error:
        os.write(status, str(error.errno).encode())
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
