import os
import subprocess
import sys

import pytest

from longline.runtime.cores import usable_cores


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/pod/one", {"pod/cpu.max": "250000 100000", "pod/one/cpu.max": "800000 100000"}, 3),
        ("3:cpu,cpuacct:/docker/a", {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        (None, {}, 64),
    ],
)
def test_a_container_s_limit_counts(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == cores


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinities")
def test_a_worker_that_is_kept_to_one_core_starts_one_process():
    program = """if True:
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        from longline.core.settings.model import Settings
        from longline.tasks.application import pool_size
        print(pool_size(Settings()))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"
