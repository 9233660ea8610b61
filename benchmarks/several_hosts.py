"""Trains on several hosts: two ranks with a folder that they share and with one that they don't, and actors on three.

    sudo python benchmarks/several_hosts.py

The hosts are network namespaces with their own names, joined by a bridge and to nothing else. It needs Linux,
root, iproute2, util-linux and the mpi extra. All happens inside private mount and process namespaces, so the kernel
removes the hosts, their files and their processes however the script ends.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import safetensors.numpy
from kill_and_resume import results

ADDRESSES = {"host-a": "10.77.0.1", "host-b": "10.77.0.2", "host-c": "10.77.0.3"}
MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec")
SCRATCH = Path("/run/several-hosts")
SHARED, UNSHARED = SCRATCH / "shared", SCRATCH / "unshared"
# MPI's transports can tell that the hosts have one kernel, and would look for a shorter way.
OVER_TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "wire", "FI_PROVIDER": "tcp"}
UPDATES, NSTEPS = 60, 256
PLACE = """
import json, socket
from baselines._mpi import launcher
launcher.survey_host(launcher.world())
places = launcher.world().gather([socket.gethostname(), launcher.local_rank(), launcher.local_size()])
if places:
    print(json.dumps(places))
"""


class Hosts:
    """Each has its own UNSHARED and /dev/shm."""

    def __init__(self) -> None:
        shell(f"mount -t tmpfs tmpfs /run && mkdir -p {SHARED} {UNSHARED} {SCRATCH}/tmp")
        names = "".join(f"{address} {name}\n" for name, address in {"localhost": "127.0.0.1", **ADDRESSES}.items())
        (SCRATCH / "hosts").write_text(names)
        shell(f"mount --bind {SCRATCH}/hosts /etc/hosts && ip link add switch up type bridge")
        for name in ADDRESSES:
            shell(f"ip netns add {name} && ip link add {name} type veth peer name wire netns {name}")
            shell(f"ip link set {name} master switch up")
        self.pids = {name: self._boot(name) for name in ADDRESSES}
        while not all("state UP" in shell(f"ip -netns {name} link show wire") for name in ADDRESSES):
            time.sleep(0.1)
        # mpiexec calls this as it would ssh: -x HOST COMMAND.
        branches = "".join(f"{name}) pid={pid};; " for name, pid in self.pids.items())
        self._login = SCRATCH / "login"
        self._login.write_text(
            f'#!/bin/sh\ncase "$2" in {branches}*) exit 1;; esac\nshift 2\n'
            f'exec nsenter --target "$pid" --net --uts --ipc --mount --wd sh -c "$*"\n'
        )
        self._login.chmod(0o755)

    def _boot(self, name: str) -> int:
        script = (
            f"hostname {name} && mount -t tmpfs tmpfs {UNSHARED} && mount -t tmpfs tmpfs /dev/shm && "
            f"ip address add {ADDRESSES[name]}/24 dev wire && ip link set wire up && ip link set lo up && "
            "echo up && exec sleep infinity"
        )
        command = ["ip", "netns", "exec", name, "unshare", "--uts", "--ipc", "--mount", "sh", "-c", script]
        host = subprocess.Popen(command, cwd=SCRATCH, stdout=subprocess.PIPE)
        if not (host.stdout and host.stdout.readline()):
            sys.exit(f"{name} could not be set up.")
        return host.pid

    def start(self, *arguments: str, ranks: tuple[int, ...] = (1, 1)) -> subprocess.Popen[str]:
        """Python with so many ranks on each host. The process is mpiexec itself, on the first."""
        hosts = ",".join(f"{name}:{count}" for name, count in zip(ADDRESSES, ranks, strict=False))
        enter = ["nsenter", f"--target={self.pids['host-a']}", "--net", "--uts", "--ipc", "--mount", "--wd"]
        launch = [str(MPIEXEC), "-launcher", "ssh", "-launcher-exec", str(self._login), "-hosts", hosts]
        return subprocess.Popen(
            [*enter, *launch, "-n", str(sum(ranks)), sys.executable, "-B", *arguments],
            env={**os.environ, **OVER_TCP, "TMPDIR": f"{SCRATCH}/tmp", "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def bytes_received(self) -> int:
        """By the first host, over the wire."""
        link = json.loads(shell("ip -netns host-a -json -statistics link show wire"))[0]
        return link["stats64"]["rx"]["bytes"]

    def unshared_files(self) -> list[str]:
        tops = {name: Path(f"/proc/{pid}/root{UNSHARED}") for name, pid in self.pids.items()}
        return [f"{name}:{path.relative_to(top)}" for name, top in tops.items() for path in top.rglob("*")]


def shell(command: str) -> str:
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


def training(folder: Path) -> list[str]:
    flags = {
        "env": "CartPole-v1",
        "num_env": 1,
        "nsteps": NSTEPS,
        "num_timesteps": 2 * NSTEPS * UPDATES,
        "log_interval": 1,
        "seed": 0,
    }
    return ["-m", "baselines.run", *(f"--{name}={value}" for name, value in flags.items()), f"--log_path={folder}"]


def output_of(job: subprocess.Popen[str]) -> str:
    output = job.communicate()[0]
    if job.returncode:
        raise ChildProcessError(f"mpiexec ended with status {job.returncode}:\n{output[-2000:]}")
    return output


def with_a_shared_folder(hosts: Hosts) -> dict[str, bool]:
    places = json.loads(output_of(hosts.start("-c", PLACE)).splitlines()[-1])
    before = hosts.bytes_received()
    output_of(hosts.start(*training(SHARED / "unbroken")))
    received = hosts.bytes_received() - before
    weights = safetensors.numpy.load_file(SHARED / "unbroken" / "model.safetensors")
    one_gradient_an_update = UPDATES * sum(array.nbytes for array in weights.values())

    job = hosts.start(*training(SHARED / "broken"))
    any("misc/nupdates" in line for line in job.stdout or ())
    job.send_signal(signal.SIGTERM)
    job.communicate()
    resumed_updates = output_of(hosts.start(*training(SHARED / "broken"), "--resume")).count("misc/nupdates")

    unbroken, broken = results(SHARED / "unbroken"), results(SHARED / "broken")
    episodes = unbroken["episodes"]
    assert isinstance(episodes, dict)
    first, second = (episodes.get(f"{rank}.0.monitor.csv", []) for rank in (0, 1))
    return {
        f"each rank is alone on its host: {places}": places == [[name, 0, 1] for name in ADDRESSES][:2],
        f"the gradients cross the wire: {received / 1e6:.1f} MB": received > one_gradient_an_update,
        f"both ranks' episodes are there: {len(first)} and {len(second)}": bool(first and second) and first != second,
        f"a stopped run resumes: {resumed_updates} of {UPDATES} updates were left": 0 < resumed_updates < UPDATES,
        "it ends with the unbroken run's weights, episodes and log": broken == unbroken,
    }


def with_an_unshared_folder(hosts: Hosts) -> dict[str, bool]:
    job = hosts.start(*training(UNSHARED / "run"))
    output = job.communicate()[0]
    # The folder's own name must not pass for the explanation.
    errors = [line.replace(str(UNSHARED), "…") for line in output.splitlines() if line.startswith("error")]
    files = hosts.unshared_files()
    return {
        f"the exit status is 2: {job.returncode}": job.returncode == 2,
        "no update is made": "misc/nupdates" not in output,
        f"the message says that the folder must be shared: {errors}": any("shared" in line for line in errors),
        f"no file is left on any host: {files}": not files,
    }


def with_actors(hosts: Hosts) -> dict[str, bool]:
    flags = [
        "-m",
        "baselines.run",
        "--alg=impala",
        "--env=CartPole-v1",
        "--actors=4",
        "--num_timesteps=1e5",
        "--seed=0",
    ]
    before = hosts.bytes_received()
    output_of(hosts.start(*flags, f"--log_path={UNSHARED}/actors", ranks=(1, 2, 2)))
    received, files = hosts.bytes_received() - before, hosts.unshared_files()
    output_of(hosts.start(*flags, f"--log_path={SHARED}/actors", ranks=(5,)))
    spread = Path(f"/proc/{hosts.pids['host-a']}/root{UNSHARED}/actors/model.safetensors").read_bytes()
    return {
        f"the steps cross the wire: {received / 1e6:.1f} MB": received > 100_000 * 16,
        "only the learner's host has files": all(file.startswith("host-a:") for file in files),
        "the model has the bits of the same run on one host": spread
        == (SHARED / "actors/model.safetensors").read_bytes(),
    }


def run_cases() -> bool:
    hosts, verdicts = Hosts(), []
    cases = {"A shared folder": with_a_shared_folder, "An unshared folder": with_an_unshared_folder}
    for title, case in (cases | {"Actors on two further hosts": with_actors}).items():
        try:
            checks = case(hosts)
        except OSError as error:
            checks = {str(error): False}
        verdicts.append(all(checks.values()))
        print(f"{title}: {'PASSED' if verdicts[-1] else 'FAILED'}")
        for check, holds in checks.items():
            print(f"  {'yes' if holds else 'NO '} {check}", flush=True)
    return all(verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for the whole script")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.isolated and os.getpid() == 1:
        sys.exit(not run_cases())
    if sys.platform != "linux" or os.geteuid() != 0:
        sys.exit("This needs root on Linux, to make network namespaces.")
    if missing := [tool for tool in ("ip", "nsenter", "setpriv", "unshare", str(MPIEXEC)) if not shutil.which(tool)]:
        sys.exit(f"Not found: {', '.join(missing)}. Install iproute2, util-linux and the mpi extra.")
    # Each process dies with its parent, and the last takes the namespaces and all in them along.
    isolate = ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
    command = [*isolate, sys.executable, "-B", __file__, "--isolated"]
    try:
        sys.exit(subprocess.run(command, timeout=args.timeout, start_new_session=True).returncode)
    except subprocess.TimeoutExpired:
        sys.exit(f"FAILED: not done after {args.timeout:g} seconds.")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
