"""What the command does to its own process."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="huge pages are asked of glibc on Linux")

REPORT = """
import os, sys
print(os.environ.get("GLIBC_TUNABLES"), ascii(sys.argv[1:]), flush=True)
import ungrain.cli
ungrain.cli.main = lambda: 3
from ungrain.__main__ import command
command()
"""


def starts(*arguments, **settings):
    inherited = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    command = [sys.executable, "-c", REPORT, *arguments]
    process = subprocess.run(command, env=inherited | settings, capture_output=True, text=True, timeout=60)
    assert process.returncode == 3
    return process.stdout.splitlines()


def test_denoise_restarts_once_with_huge_pages_and_the_same_arguments():
    arguments = ["denoise", "a b\n'$(c)'.jpg", "caf\udce9.jpg"]
    assert starts(*arguments) == [f"None {arguments!a}", f"glibc.malloc.hugetlb=1 {arguments!a}"]


def test_a_users_own_settings_for_glibc_stand():
    assert starts("denoise", GLIBC_TUNABLES="glibc.malloc.hugetlb=0") == [
        "glibc.malloc.hugetlb=0 ['denoise']"
    ]


def test_it_restarts_no_more_where_glibc_drops_the_setting():
    assert starts("denoise", UNGRAIN_RESTARTED="1") == ["None ['denoise']"]
