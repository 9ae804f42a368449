"""A real Dask scheduler with two worker processes."""

import subprocess
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster
from engine_kit import outcomes, run, tasks, varied
from scripted_server import ScriptedServer

GRID = {"strategies": ["self_refine", "best_of_n", "adaptive"], "task_list": tasks(24), "budgets": [100, 300]}


@pytest.fixture
def cluster():
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local, Client(local) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--no-nanny"]
        workers = [subprocess.Popen([*command, "--no-dashboard", "--host", "127.0.0.1"]) for _ in range(2)]
        try:
            client.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_limits_hold_and_runs_equal_a_local_sweeps_though_a_worker_is_killed(tmp_path, cluster):
    address, workers = cluster
    with ScriptedServer(varied, latency=0.01) as server:
        run(server, tmp_path / "cluster", **GRID, cluster=address, concurrency=8, max_tokens=3000)
        assert 0 < server.tokens <= 3000
        before = len(server.requests)

        def kill_one_midway():
            deadline = time.monotonic() + 120
            while len(server.requests) < before + 60 and time.monotonic() < deadline:
                time.sleep(0.005)
            workers[0].kill()

        killer = threading.Thread(target=kill_one_midway)
        killer.start()
        spread = run(server, tmp_path / "cluster", **GRID, cluster=address, concurrency=8)
        assert workers[0].poll() is not None and server.peak <= 8
        killer.join()
        assert outcomes(spread) == outcomes(run(server, tmp_path / "local", **GRID))
    assert spread.calls.request_key.is_unique


def test_an_adaptive_cluster_with_no_workers_is_given_work_and_starts_one(tmp_path):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local, ScriptedServer(varied) as server:
        local.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
        results = run(server, tmp_path, ["fixed_3"], tasks(6), cluster=local)
    assert results.runs.status.tolist() == ["ok"] * 6 and len(server.requests) == 18
