"""The functions that the harness needs while a test's mocks may be in place.

They are taken before any test is imported, and kept in an object, because freezegun and pyfakefs
also replace the copies that they find in a module's globals.
"""

import json
import os
import pickle
import time


class _Unmocked:
    def __init__(self) -> None:
        self.open, self.close, self.write, self.pread = os.open, os.close, os.write, os.pread
        self.fstat, self.ftruncate = os.fstat, os.ftruncate
        self.fork, self.waitpid, self.getppid, self.exit = os.fork, os.waitpid, os.getppid, os._exit
        self.now, self.sleep, self.getpid = time.monotonic, time.sleep, os.getpid
        self.to_json, self.from_json = json.JSONEncoder().encode, json.JSONDecoder().decode
        self.pickle, self.unpickle = pickle.dumps, pickle.loads
        self.access = os.access
        self._append = os.O_RDWR | os.O_CREAT | os.O_APPEND

    def open_to_append(self, path: str) -> int:
        return self.open(path, self._append, 0o644)

    def write_all(self, file: int, data: bytes) -> None:
        while data:
            data = data[self.write(file, data) :]

    def read_from(self, file: int, offset: int = 0) -> bytes:
        return self.pread(file, self.fstat(file).st_size - offset, offset)

    def take(self, file: int) -> bytes:
        """Read a file, and empty it."""
        data = self.read_from(file)
        self.ftruncate(file, 0)
        return data


real = _Unmocked()
