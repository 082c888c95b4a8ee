"""An HTTP server on one core, loaded from another. The figure is the server's CPU time for each request."""

import os
import re
import resource
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from driver.measure import RunError
from driver.model import GO, Peer, Row, Target, Workload, versus

EPOLL = Peer("epoll", "bare epoll", "plain")
MEGABYTE = 1 << 20
MICROSECONDS = {"us": 1, "ms": 1e3, "s": 1e6}
# The clients offer one group, so that every server does the same key exchange on every machine.
CLIENT_CONFIG = Path(__file__).with_name("http_clients.cnf")


def run(command, cpus):
    try:
        done = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            text=True,
            env=os.environ | {"OPENSSL_CONF": str(CLIENT_CONFIG)},
            timeout=60,
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        )
    except (FileNotFoundError, subprocess.TimeoutExpired) as error:
        raise RunError(str(error)) from None
    if done.returncode != 0:
        raise RunError(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


class Server:
    def __init__(self, process, folder, client_cpus):
        self.process, self.folder, self.client_cpus = process, folder, client_cpus
        if not (line := process.stdout.readline()):
            raise RunError(f"the server did not start: {process.stderr.read()}")
        self.port = int(float(line.split()[-1]))

    def cpu_ns(self):
        process_cpu_clock = (~self.process.pid << 3) | 2  # as clock_getcpuclockid(3) makes it
        return time.clock_gettime_ns(process_cpu_clock)

    def status(self, name):
        return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def memory_bytes(self):
        return 1024 * (self.status("VmRSS") + self.status("VmPTE"))


@contextmanager
def serving(launch):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    client_cpus = os.sched_getaffinity(0) - set(launch.cpus) or launch.cpus
    with tempfile.TemporaryDirectory() as folder:
        pem = Path(folder, "server.pem")
        if launch.parameters["tls"]:
            key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
            run(["openssl", "req", "-x509", *key, "-subj", "/CN=localhost", "-out", pem], client_cpus)
        with replace(launch, environment=launch.environment | {"BENCH_PEM": str(pem)}).start() as process:
            try:
                yield Server(process, Path(folder), client_cpus)
                if process.poll() is not None:
                    raise RunError(f"the server ended: {process.stderr.read()}")
            finally:
                process.kill()


def load_with_wrk(launch):
    given = launch.parameters
    with serving(launch) as server:
        command = ["wrk", "-t1", f"-c{given['connections']}", f"-d{given['seconds']}", "--latency", "--timeout", "10"]
        if given["close"]:
            command += ["-H", "Connection: close"]
        if given["request_bytes"]:
            script = server.folder / "post.lua"
            script.write_text(f'wrk.method = "POST"\nwrk.body = string.rep("x", {given["request_bytes"]})\n')
            command += ["-s", script]
        before = server.cpu_ns()
        output = run([*command, f"http{'s' * given['tls']}://127.0.0.1:{server.port}/"], server.client_cpus)
        cpu_ns = server.cpu_ns() - before
    requests = int(re.search(r"(\d+) requests in", output)[1])
    if requests == 0 or "Non-2xx" in output or "Socket errors" in output:
        raise RunError(f"wrk saw failures:\n{output}")
    latency, unit = re.search(r"99%\s+([\d.]+)(\w+)", output).groups()
    return {"cpu_ns": cpu_ns / requests, "p99_us": float(latency) * MICROSECONDS[unit]}


def shake_hands(launch):
    """wrk resumes its sessions, so full handshakes come from OpenSSL's own client."""
    with serving(launch) as server:
        before = server.cpu_ns()
        command = ["openssl", "s_time", "-new", "-www", "/", "-time", launch.parameters["seconds"]]
        output = run([*command, "-connect", f"127.0.0.1:{server.port}"], server.client_cpus)
        return {"cpu_ns": (server.cpu_ns() - before) / int(re.search(r"(\d+) connections in", output)[1])}


def hold_idle(launch):
    count = launch.parameters["connections"]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.set_ecdh_curve("prime256v1")
    with serving(launch) as server, ExitStack() as clients:
        if launch.parameters["tls"]:
            tls.load_verify_locations(server.folder / "server.pem")
        before = server.memory_bytes()
        for _ in range(count):
            client = socket.create_connection(("127.0.0.1", server.port), timeout=10)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if launch.parameters["tls"]:
                client = tls.wrap_socket(client, server_hostname="localhost")
            clients.enter_context(client).sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if not client.recv(4096).startswith(b"HTTP/1.1 200"):
                raise RunError("wrong result: a request was not answered with 200")
        return {"bytes": (server.memory_bytes() - before) / count, "threads": server.status("Threads")}


def cpu(factor):
    return Row("cpu_ns", "ns", (versus(GO, factor),), "cpu")


def workload(name, what, rows=(cpu(1),), runner=load_with_wrk, peers=(GO, EPOLL), **changes):
    usual = dict(connections=100, seconds=1, tls=0, close=0, context=0, request_bytes=0, response_bytes=13)
    return Workload(name, what, usual | changes, rows, peers, case="serve", procs=(1,), pinned=True, runner=runner)


LATENCY = Row("p99_us", "µs", (versus(GO, 1),), "99th percentile")

def idle(ratio):
    return (
        Row("bytes", "B", (versus(GO, ratio),), "memory"),
        Row("threads", "threads", (Target(at_most=8),), "threads", compared=False),
    )


WORKLOADS = [
    workload("http_small", "a request with a 13-byte response, on 100 connections", (cpu(1.6), LATENCY)),
    workload("https_small", "the same over TLS 1.3", (cpu(1.3), LATENCY), tls=1, seconds=3),
    workload("http_context", "a request whose handler asks for its context", peers=(GO,), context=1),
    workload("http_1", "a request on the only connection", connections=1),
    workload("http_5000", "a request on one of 5,000 connections", connections=5000, seconds=2),
    workload("http_churn", "a connection with one request", close=1, connections=20),
    workload("https_resumed", "the same with a resumed TLS session", close=1, connections=20, tls=1),
    workload("https_handshake", "the same with a full handshake: X25519, ECDSA", runner=shake_hands, close=1, tls=1),
    workload("http_download", "a 1 MB response", response_bytes=MEGABYTE, connections=4),
    workload("https_download", "the same over TLS", response_bytes=MEGABYTE, connections=4, tls=1),
    workload("http_upload", "a 1 MB request", peers=(GO,), request_bytes=MEGABYTE, connections=4),
    workload("https_upload", "the same over TLS", peers=(GO,), request_bytes=MEGABYTE, connections=4, tls=1),
    workload("http_idle", "a kept-alive connection among 9,000", idle(5), hold_idle, (GO,), connections=9000),
    workload("https_idle", "the same over TLS, among 1,000", idle(1), hold_idle, (GO,), connections=1000, tls=1),
]
