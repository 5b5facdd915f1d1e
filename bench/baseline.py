"""What users would write instead: load each file, deep-merge by mtime, dump, rename."""
import glob
import os
import sys

import yaml


def merge(into, other):
    for key, value in other.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            merge(into[key], value)
        else:
            into[key] = value


os.chdir(sys.argv[1])
state = {}
for path in sorted(glob.glob(".hermes/state/*.yml"), key=os.path.getmtime):
    with open(path, encoding="utf-8") as file:
        merge(state, yaml.load(file, Loader=yaml.CSafeLoader) or {})
with open("baseline.tmp", "w", encoding="utf-8") as file:
    yaml.dump(state, file, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False)
os.replace("baseline.tmp", "baseline.yml")
