"""Forward proxies on loopback: HTTP, HTTPS and SOCKS5. Each leads to one port of loopback, whatever it is asked for."""

import base64
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress


@contextmanager
def tunnel(scheme, port, certificates):
    """Yields its own port, and a list that gets the login and the host of each connection."""
    seen = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), _secured(self.request, scheme, certificates) as client:
                with client.makefile("rwb", buffering=0) as stream:
                    seen.append(_socks5(stream) if scheme == "socks5" else _connect(stream))
                with socket.create_connection(("127.0.0.1", port)) as upstream:
                    _relay(client, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1], seen
        finally:
            server.shutdown()


def _secured(client, scheme, certificates):
    if scheme != "https":
        return client
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    return tls.wrap_socket(client, server_side=True)


def _connect(stream):
    host = stream.readline().decode().split()[1].rpartition(":")[0]
    login = ""
    while line := stream.readline().strip():
        if line.lower().startswith(b"proxy-authorization:"):
            login = base64.b64decode(line.split()[-1]).decode()
    stream.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return login, host


def _socks5(stream):
    """Demands a password, and a host name in place of an address."""

    def counted():
        return stream.read(stream.read(1)[0]).decode()

    stream.read(1)
    counted()
    stream.write(b"\x05\x02")
    stream.read(1)
    login = f"{counted()}:{counted()}"
    stream.write(b"\x01\x00")
    assert stream.read(4) == b"\x05\x01\x00\x03"
    host = counted()
    stream.read(2)
    stream.write(b"\x05\x00\x00\x01" + bytes(6))
    return login, host


def _relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            if not (data := source.recv(65536)):
                return
            (other if source is one else one).sendall(data)
