"""Time one job in SecretFlow's SPU, in an environment of its own. Prints seconds and bytes as JSON.

    python spu_job.py JOB PROTOCOL RING INPUTS.npz

Two processes on loopback, without TLS. The timer runs from a connected link to the end of the job:
it leaves out compilation, the sharing of inputs and the opening of the result, which favours SPU.
"""

import json
import multiprocessing
import os
import socket
import sys
import tempfile
import time

import numpy as np
import spu
from spu import libspu, psi


def dot(x, y):
    return x @ y


def granularity(keys_a, counts_a, keys_b, counts_b):
    """The cross term of one granularity: equal keys are neighbours once sorted."""
    import jax

    joined = [jax.numpy.concatenate(both) for both in ((keys_a, keys_b), (counts_a, counts_b))]
    keys, counts = jax.lax.sort(joined, num_keys=1, is_stable=False)
    return ((keys[1:] == keys[:-1]) * counts[1:]) @ counts[:-1]


def knn(rows_a, rows_b, own_a, own_b, queries):
    """Two classes and k = 5. `own` is 2|x|^2 + class, which each owner computes by itself."""
    import jax

    join = jax.numpy.concatenate
    nearness = 4 * (queries @ join([rows_a, rows_b]).T) - join([own_a, own_b])
    return (jax.lax.top_k(nearness, 5)[0] & 1).sum(axis=1) > 2


def config_of(protocol, ring):
    config = spu.RuntimeConfig(
        getattr(spu.ProtocolKind, protocol), getattr(spu.FieldType, f"FM{ring}")
    )
    config.experimental_enable_colocated_optimization = True
    return config


def compute(link, protocol, ring, code, shares):
    executable = spu.Executable()
    executable.ParseFromString(code)
    start = time.perf_counter()
    runtime = spu.Runtime(link, config_of(protocol, ring))
    set_up = time.perf_counter() - start
    for name, share in zip(executable.input_names, shares, strict=True):
        runtime.set_var(name, share[link.rank])
    link.barrier()
    start = time.perf_counter()
    runtime.run(executable)
    return set_up + time.perf_counter() - start, runtime.get_var("out")


def intersect(link, paths):
    config = psi.PsiExecuteConfig(
        protocol_conf=psi.PsiProtocolConfig(
            protocol=psi.parse_protocol("PROTOCOL_RR22"), receiver_rank=0
        ),
        input_params=psi.InputParams(path=paths[link.rank], selected_keys=["id"], keys_unique=True),
        output_params=psi.OutputParams(path=f"{paths[link.rank]}.common", disable_alignment=True),
    )
    start = time.perf_counter()
    count = psi.psi_execute(config, link).intersection_count
    return time.perf_counter() - start, count


def bytes_received():
    """TCP payload on this process's sockets, from Linux's tcp_info; 0 elsewhere."""
    total = 0
    for descriptor in range(3, 256) if sys.platform == "linux" else ():
        try:
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as copy:
                info = copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 136)
        except OSError:
            continue
        total += int.from_bytes(info[128:], sys.byteorder)
    return total


def party(rank, ports, work, *arguments):
    description = libspu.link.Desc()
    description.connect_retry_interval_ms, description.connect_retry_times = 100, 300
    description.recv_timeout_ms = 300_000
    for port in ports:
        description.add_party(str(port), f"127.0.0.1:{port}")
    link = libspu.link.create_brpc(description, rank)
    link.barrier()
    seconds, output = work(link, *arguments)
    link.barrier()
    received = bytes_received()
    link.stop_link()
    return seconds, received, output


def run_both(work, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = [a.getsockname()[1], b.getsockname()[1]]
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        calls = [(rank, ports, work, *arguments) for rank in (0, 1)]
        both = pool.starmap_async(party, calls, 1).get(timeout=180)
    seconds, received, outputs = zip(*both, strict=True)
    return max(seconds), sum(received), list(outputs)


def prepare(job, protocol, ring, stored):
    """The work for each party, and how to read its outputs."""
    if job == "align":
        return (intersect, stored["paths"].tolist()), lambda counts: counts[0]

    import jax
    from spu.utils import frontend

    jax.config.update("jax_enable_x64", ring == "64")
    inputs = [stored[f"arr_{index}"] for index in range(len(stored["owners"]))]
    secret, names = spu.Visibility.VIS_SECRET, [f"in{index}" for index in range(len(inputs))]
    function = {"dot": dot, "granularity": granularity, "knn": knn}[job]
    executable, _ = frontend.compile(
        frontend.Kind.JAX, function, inputs, {}, names, [secret] * len(inputs), lambda _: ["out"]
    )
    io = spu.Io(2, config_of(protocol, ring))
    owners = stored["owners"].tolist()
    shares = [io.make_shares(x, secret, owner) for x, owner in zip(inputs, owners, strict=True)]
    return (compute, protocol, ring, executable.SerializeToString(), shares), io.reconstruct


def main(job, protocol, ring, path):
    stored, results = np.load(path), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # SPU logs to standard output.
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        work, read = prepare(job, protocol, ring, stored)
        runs = []
        while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 15:
            *figures, outputs = run_both(*work)
            if not np.array_equal(read(outputs), stored["expected"]):
                raise SystemExit("SPU gave a wrong answer.")
            runs.append(figures)
    print(json.dumps(min(runs)), file=results, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
