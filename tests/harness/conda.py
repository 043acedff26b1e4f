"""Real conda, from conda-forge."""

import os
import shutil
import subprocess

import pytest


def make_env(server, place, *packages):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed, so there is no conda to test with")
    cache, prefix = server.lab.dir / "conda-cache", server.home / place
    flags = "create -q -y --no-rc --always-copy --override-channels -c conda-forge".split()
    subprocess.run(
        ["micromamba", *flags, "-r", cache, "-p", prefix, *packages],
        env={**os.environ, "HOME": str(cache)},
        check=True,
    )
    subprocess.run(["chown", "-R", server.user, prefix], check=True)
