"""A TCP relay on loopback that can go silent, as a connection does in a failover."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        # Each connection keeps the event that was current when it was accepted.
        self._silenced = threading.Event()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for opened in (self._listener, *self._sockets):
            with contextlib.suppress(OSError):
                opened.shutdown(socket.SHUT_RDWR)
            opened.close()

    def silence(self):
        """Drop what is sent on any connection, and close none."""
        self._silenced.set()

    def pass_new_connections(self):
        """Those that went silent stay so."""
        self._silenced = threading.Event()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                for source, sink in ((client, server), (server, client)):
                    arguments = (source, sink, self._silenced)
                    threading.Thread(target=_copy, args=arguments, daemon=True).start()


def _copy(source, sink, silenced):
    with contextlib.suppress(OSError):
        while data := source.recv(65_536):
            if not silenced.is_set():
                sink.sendall(data)
        if not silenced.is_set():
            sink.shutdown(socket.SHUT_WR)
