"""A TCP proxy on loopback, which can cut its connections, stall them, or hold one message back."""

import socket
import struct
import threading
from contextlib import contextmanager, suppress


class Trap:
    """Holds each request that has `marker` in it, or else its reply."""

    def __init__(self, marker, reply):
        self.marker, self.reply = marker, reply
        self.sprung, self.released = threading.Event(), threading.Event()

    def hold(self):
        self.sprung.set()
        self.released.wait()


class Proxy:
    def __init__(self, port):
        self._upstream = "127.0.0.1", int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.trap = None
        self._links, self._refusing, self._flowing = set(), False, threading.Event()
        self._flowing.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for link in list(self._links):
            link.cut()

    @contextmanager
    def down(self):
        self._refusing = True
        self.cut()
        yield
        self._refusing = False

    @contextmanager
    def stalled(self):
        self._flowing.clear()
        yield
        self._flowing.set()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._upstream) as server:
            self._links.add(link := _Link(client, server))
            if self._refusing:
                link.cut()
            replies = threading.Thread(target=self._pump, args=[link, server, client], daemon=True)
            replies.start()
            self._pump(link, client, server)
            replies.join()
            self._links.remove(link)

    def _pump(self, link, source, sink):
        try:
            while data := source.recv(1 << 16):
                self._flowing.wait()
                link.request(data, self.trap) if source is link.client else link.reply()
                sink.sendall(data)
            if not link.is_cut:
                sink.shutdown(socket.SHUT_WR)
        except OSError:
            link.cut()


class _Link:
    def __init__(self, client, server):
        self.client, self.server, self.is_cut = client, server, False
        self._hold_reply = None
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def request(self, data, trap):
        if trap and trap.marker in data:
            if trap.reply:
                self._hold_reply = trap
            else:
                trap.hold()

    def reply(self):
        trap, self._hold_reply = self._hold_reply, None
        if trap:
            trap.hold()

    def cut(self):
        self.is_cut = True
        for end in (self.client, self.server):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # Closing resets.
                end.shutdown(socket.SHUT_RDWR)
