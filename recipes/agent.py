"""A Python agent: reads the merged state, and records its work in its own file."""
import json
import subprocess

from file_lock import FileLock, replace

AGENT = "counter"


def hermes_state(*args):
    return subprocess.run(["hermes-state", *args], check=True, stdout=subprocess.PIPE, text=True).stdout


state = json.loads(hermes_state("get", "--json"))

# total.txt holds a number that other agents change too: read, change and write it under its lock.
with FileLock("total.txt"):
    with open("total.txt", encoding="utf-8") as file:
        total = int(file.read()) + state.get("batch_size", 1)
    replace("total.txt", f"{total}\n")

hermes_state("set", "--agent", AGENT, f"last_total={total}")
