"""A writer of the soak that edits its state file directly, under the lock. Arguments: ROOT AGENT ID."""
import os
import re
import sys
import time

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "recipes"))
from file_lock import FileLock, replace

root, agent, name = sys.argv[1:4]
path = f"{root}/.hermes/state/{agent}.yml"
acks = os.open(f"{root}/acks/{name}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)

n = 0
while not os.path.exists(f"{root}/stop"):
    n += 1
    os.write(acks, f"try count {agent} {name}-{n} {int(time.time() * 1000)}\n".encode())
    with FileLock(path, timeout=120):
        with open(path, encoding="utf-8") as file:
            text = file.read()
        replace(path, re.sub(r"(?m)^count: (\d+)", lambda match: f"count: {int(match[1]) + 1}", text))
    os.write(acks, f"ack count {agent} {name}-{n} {int(time.time() * 1000)}\n".encode())
    time.sleep(0.03)
