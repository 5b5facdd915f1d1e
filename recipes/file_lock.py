"""A lock that excludes, and is excluded by, hermes-state and flock(1)."""
import fcntl
import os
import time


class FileLock:
    """flock(2) on <path>.lock. The lock file is never written and never removed."""

    def __init__(self, path, shared=False, timeout=30):
        self.path = os.path.realpath(path) + ".lock"
        self.operation = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        self.timeout = timeout

    def __enter__(self):
        deadline = time.monotonic() + self.timeout
        while True:
            self.fd = os.open(self.path, os.O_RDONLY | os.O_CREAT, 0o666)
            try:
                fcntl.flock(self.fd, self.operation | fcntl.LOCK_NB)
                # If someone replaced the file meanwhile, this lock would exclude nobody.
                if os.path.samestat(os.fstat(self.fd), os.stat(self.path)):
                    return self
            except (BlockingIOError, FileNotFoundError):
                pass
            os.close(self.fd)
            if time.monotonic() > deadline:
                raise TimeoutError(f"{self.path} is locked")
            time.sleep(0.005)

    def __exit__(self, *_):
        os.close(self.fd)


def replace(path, text):
    """Readers see the old text or the new, also after a crash. Call it under the lock."""
    folder, name = os.path.split(os.path.realpath(path))
    temp = os.path.join(folder, f".{name}.tmp")
    with open(temp, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(temp, os.path.join(folder, name))
    fd = os.open(folder, os.O_RDONLY)
    os.fsync(fd)
    os.close(fd)
