"""Holds the program to what a release answered. With GPU_REPORT_PIN=1, the tests write those answers instead."""

import json
import os
import re
from pathlib import Path

from .program import without_guessed_indices

RELEASE = Path(__file__).resolve().parents[1] / "release"
IS_PINNING = os.environ.get("GPU_REPORT_PIN") == "1"


def successor_of(path, key):
    """The key that the changelog gives for one that has gone."""
    if "budgets" in path:
        return key.replace("used_gpu_hours", "used").replace("gpu_hours", "limit")
    return None


def differences(promised, given, path=""):
    """Later releases may add keys."""
    if isinstance(promised, dict) and isinstance(given, dict):
        for key, value in promised.items():
            if key in given:
                yield from differences(value, given[key], f"{path}.{key}")
            elif (successor := successor_of(f"{path}.{key}", key)) in given:
                yield from differences(value, given[successor], f"{path}.{key}") if value is not None else []
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(promised, list) and isinstance(given, list) and len(promised) == len(given):
        for place, pair in enumerate(zip(promised, given)):
            yield from differences(*pair, f"{path}[{place}]")
    elif promised != given:
        yield f"{path} was {promised!r}, and is {given!r}"


def check(file, name, given):
    path = RELEASE / f"{file}.json"
    promises = json.loads(path.read_text()) if path.exists() else {}
    if IS_PINNING:
        promises[name] = given
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(promises.items()))
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    promised = without_guessed_indices(promises[name]) if name.startswith("snapshot") else promises[name]
    found = list(differences(promised, given, name))
    assert not found, found


def keys_of(value, path=""):
    """The path of every key in a JSON value. The tests' users end in a port's number, which is left out."""
    if isinstance(value, dict):
        return {
            found: 1
            for key, item in value.items()
            for below in [path + "." + re.sub(r"\d{5}$", "", key)]
            for found in [below, *keys_of(item, below)]
        }
    return {found: 1 for item in value for found in keys_of(item, path)} if isinstance(value, list) else {}


def figures_of(answer):
    """All but the wording, and what the releases took for known of the time before recording began."""
    if isinstance(answer, dict):
        return {
            key: figures_of(item)
            for key, item in answer.items()
            if key not in ("warnings", "capacity_share", "lower_bound", "runs_out", "budget_runs_out")
        }
    return [figures_of(item) for item in answer] if isinstance(answer, list) else answer
