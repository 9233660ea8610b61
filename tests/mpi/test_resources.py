"""Cores and memory, from cgroup trees that are laid out as the kernel's are, and from the launchers' variables."""

import os

import pytest

from baselines import UsageError
from baselines._memory import check_room_for_replay, machine_memory
from baselines._mpi import launcher, resources
from baselines._mpi.resources import Resources
from tests.mpi.cgroups import V2, build_tree

GB = 10**9
UNLIMITED = 9223372036854771712


def v1(top):
    return (
        f"31 25 0:27 {top} /sys/fs/cgroup/cpuset rw shared:9 - cgroup cgroup rw,cpuset\n"
        f"32 25 0:28 {top} /sys/fs/cgroup/cpu,cpuacct rw shared:10 - cgroup cgroup rw,cpu,cpuacct\n"
        f"33 25 0:29 {top} /sys/fs/cgroup/memory rw shared:11 - cgroup cgroup rw,memory\n"
        "34 25 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
    )


def in_v1(path):
    return f"5:cpuset:/\n4:memory:{path}\n3:cpu,cpuacct:{path}\n0::/\n"


def v1_limits(group, quota, memory):
    return {
        f"cpu,cpuacct/{group}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{group}/cpu.cfs_period_us": 100000,
        f"memory/{group}/memory.limit_in_bytes": memory,
    }


@pytest.fixture(autouse=True)
def large_host(monkeypatch, tmp_path):
    """64 cores and 256 GB."""
    monkeypatch.setattr(resources, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 4000, "SC_PHYS_PAGES": 64 * 10**6}.get)


CASES = {
    "no cgroups": ("", "", {}, 64, 256),
    "v2 without limits": (V2, "0::/a\n", {"a/cpu.max": "max 100000", "a/memory.max": "max"}, 64, 256),
    "v2 container": (V2, "0::/\n", {"cpu.max": "200000 100000", "memory.max": 4 * GB}, 2, 4),
    "v2 nested": (
        V2,
        "0::/job/step:0/task\n",
        {
            "job/cpu.max": "175000 50000",
            "job/memory.max": 9 * GB,
            "job/step:0/cpu.max": "800000 100000",
            "job/step:0/memory.max": 5 * GB,
            "job/step:0/task/memory.max": "max",
            "other/memory.max": GB,
        },
        3,
        5,
    ),
    "v2 hidden path": (V2, "0::/docker/abc\n", {"cpu.max": "50000 100000", "memory.max": 4 * GB}, 1, 4),
    "v2 above the host": (V2, "0::/\n", {"cpu.max": "9900000 100000", "memory.max": 999 * GB}, 64, 256),
    "v1 without limits": (v1("/"), in_v1("/a"), v1_limits("a", -1, UNLIMITED), 64, 256),
    "v1 nested": (v1("/"), in_v1("/a/b"), v1_limits("a", 400000, 6 * GB) | v1_limits("a/b", -1, UNLIMITED), 4, 6),
    "v1 container": (v1("/docker/abc"), in_v1("/docker/abc"), v1_limits("", 200000, 4 * GB), 2, 4),
    "v1 inside a container": (v1("/docker/abc"), in_v1("/docker/abc/a"), v1_limits("a", 300000, 3 * GB), 3, 3),
    "v1 hidden path": (v1("/docker/abc"), in_v1("/elsewhere"), v1_limits("", 200000, 4 * GB), 2, 4),
    "v1 hidden parent": (
        v1("/pod/abc"),
        in_v1("/pod/abc"),
        v1_limits("", -1, UNLIMITED) | {"memory/memory.stat": f"rss 12\nhierarchical_memory_limit {7 * GB}"},
        64,
        7,
    ),
}


@pytest.mark.parametrize(("mounts", "groups", "files", "cores", "gigabytes"), CASES.values(), ids=CASES)
def test_the_tightest_limit_counts(tmp_path, mounts, groups, files, cores, gigabytes):
    build_tree(tmp_path, mounts, groups, files)
    assert (launcher.usable_cores(), machine_memory()) == (cores, gigabytes * GB)


@pytest.mark.parametrize(
    ("masks", "shares"),
    [
        ([range(8)] * 4, [2] * 4),
        ([range(8), range(8, 12)], [8, 4]),
        ([range(32), range(32), range(32, 64)], [16, 16, 32]),
        ([range(8), range(4, 12)], [6, 6]),
        ([range(2)] * 3, [1] * 3),
    ],
)
def test_ranks_share_the_cores_that_their_masks_have_in_common(masks, shares):
    ranks = [Resources(frozenset(mask), {}, {}) for mask in masks]
    assert [rank.share_of_cores(ranks) for rank in ranks] == shares


@pytest.mark.parametrize("mask", [range(64), range(8, 16)])
@pytest.mark.parametrize(("layout", "node"), [("8(x8)", 7), ("12(x2),8,16(x2)", 2)])
def test_a_slurm_task_shares_its_node_with_that_nodes_tasks_only(monkeypatch, mask, layout, node):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(mask))
    slurm = {"STEP_NUM_TASKS": 64, "STEP_TASKS_PER_NODE": layout, "NODEID": node, "LOCALID": 1}
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert (launcher.is_launched(), launcher.local_size()) == (False, 1)  # without PMIx the tasks are no ranks
    monkeypatch.setenv("PMIX_RANK", "25")
    assert (launcher.local_rank(), launcher.local_size(), launcher.usable_cores()) == (1, 8, 8)
    check_room_for_replay(7 * 10**6, 1000)
    with pytest.raises(UsageError, match=r"33\.0 GB on each of 8 ranks, and this machine has 256\.0 GB"):
        check_room_for_replay(33 * 10**6, 1000)


@pytest.mark.parametrize(
    ("variables", "is_launched"),
    [
        ({"PMI_ID": "0"}, True),
        ({"PMIX_RANK": "0"}, True),
        ({"PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "1"}, False),
        ({"PMI_RANK": "0", "PMI_SIZE": "1"}, False),
    ],
)
def test_rank_0_is_one_of_several_unless_the_launcher_says_that_it_is_alone(monkeypatch, variables, is_launched):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert launcher.is_launched() == is_launched
