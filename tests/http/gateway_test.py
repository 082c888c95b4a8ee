"""Runs examples/gateway.cpp, whose command is this script's arguments, between a real client and back end."""

import http.client
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import unittest

GATEWAY = sys.argv[1:]
PATIENCE = 60


class GatewayTest(unittest.TestCase):
    def start(self, timeout_ms=PATIENCE * 1000, most_at_once=10):
        pem = self.enterContext(tempfile.TemporaryDirectory()) + "/server.pem"
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", pem]
        name = ["-subj", "/CN=gateway", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(["openssl", "req", "-x509", *key, *name, "-out", pem], check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=pem)
        self.back_end = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.back_end.settimeout(PATIENCE)
        limits = [str(timeout_ms), str(most_at_once)]
        command = [*GATEWAY, "127.0.0.1:0", pem, pem, *limits, f"127.0.0.1:{self.back_end.getsockname()[1]}"]
        self.process = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(self.process.kill)
        self.address = self.process.stdout.readline().split()[-1]

    def ask(self, body=b"question"):
        client = http.client.HTTPSConnection(self.address, context=self.tls, timeout=PATIENCE)
        self.addCleanup(client.close)
        client.request("POST", "/", body)
        return client

    def receive(self):
        connection = self.enterContext(self.back_end.accept()[0])
        connection.settimeout(PATIENCE)
        with connection.makefile("rb") as stream:
            return connection, stream.read()

    def test_relays_a_large_body_both_ways(self):
        self.start()
        client = self.ask(b"abc" * 100_000)
        connection, question = self.receive()
        connection.sendall(question[:30_000].upper())
        connection.close()
        self.assertEqual(question, b"abc" * 100_000)
        self.assertEqual(client.getresponse().read(), b"ABC" * 10_000)

    def test_a_silent_back_end_gives_504_and_a_dead_one_502(self):
        self.start(timeout_ms=100)
        self.assertEqual(self.ask().getresponse().status, 504)
        self.start()
        self.back_end.shutdown(socket.SHUT_RDWR)
        self.assertEqual(self.ask().getresponse().status, 502)

    def test_refuses_what_is_over_the_limit(self):
        self.start(most_at_once=1)
        first = self.ask()
        connection, _ = self.receive()
        self.assertEqual(self.ask().getresponse().status, 503)
        connection.close()
        self.assertEqual(first.getresponse().status, 200)

    def test_sigterm_lets_a_request_finish(self):
        self.start(most_at_once=1)
        client = self.ask()
        connection, _ = self.receive()
        idle = self.ask()
        idle.getresponse().read()
        self.process.send_signal(signal.SIGTERM)
        self.assertEqual(idle.sock.recv(1), b"")
        connection.sendall(b"late")
        connection.close()
        self.assertEqual(client.getresponse().read(), b"late")
        self.assertEqual(self.process.wait(PATIENCE), 0)
        self.assertEqual(self.process.stdout.read(), "stopped\n")


unittest.main(argv=sys.argv[:1])
