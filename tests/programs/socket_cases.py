"""Ordinary socket code, for `anyverbs run --sockets`: socket_cases.py CASE server|client ADDRESS.

Each case has two ends. It starts once the kernel's own counters show that the bytes pass it by.
"""

import asyncio
import contextlib
import ctypes
import fcntl
import os
import platform
import random
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time

PORT = 7500
TEXT = random.Random(1).randbytes(300_000)
CASES = {}


def case(server):
    """The server is decorated; its client is `talk`, unless it names another."""
    CASES[server.__name__] = server
    server.client = talk
    return server


def client_of(server):
    def register(client):
        server.client = client

    return register


def kernel_bytes(link):
    """tcpi_bytes_acked and tcpi_bytes_received."""
    return struct.unpack_from("QQ", link.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 200), 120)


def read(link, size):
    return link.recv(size, socket.MSG_WAITALL)


def warm_client(link):
    deadline = time.monotonic() + 20
    quiet_rounds = 0
    while quiet_rounds < 3:
        assert time.monotonic() < deadline, "the bytes still go through the kernel"
        before = kernel_bytes(link)
        link.sendall(b"?")
        assert read(link, 1) == b"?"
        quiet_rounds = quiet_rounds + 1 if kernel_bytes(link) == before else 0
    link.sendall(b"!")


def warm_server(link):
    while read(link, 1) == b"?":
        link.sendall(b"?")


def echo(link):
    while piece := link.recv(65536):
        link.sendall(piece)


def talk(link):
    """The first half is sent at once, so that it waits unread for whoever gets the socket."""
    for half in (TEXT[:100_000], TEXT[100_000:]):
        link.sendall(half)
        assert read(link, len(half)) == half
    link.shutdown(socket.SHUT_WR)
    assert link.recv(1) == b""


def await_bytes(link):
    select.select([link], [], [])


def fork_to(work, link):
    child = os.fork()
    if child == 0:
        work()
        os._exit(0)
    link.close()
    assert os.waitpid(child, 0)[1] == 0


@case
def plain_echo(link):
    before = kernel_bytes(link)[1]
    echo(link)
    assert kernel_bytes(link)[1] - before <= 1


@case
def copies(link):
    copy = link.dup()
    link.close()
    os.dup2(copy.fileno(), 200)
    copy.close()
    plain_echo(socket.socket(fileno=200))


@case
def forked_child(link):
    await_bytes(link)
    fork_to(lambda: echo(link), link)


@case
def parent_beside_a_child(link):
    await_bytes(link)
    subprocess.run(["true"], check=True, close_fds=False)
    with select.epoll() as watch:
        watch.register(link, select.EPOLLIN)
        while watch.poll() and (piece := link.recv(5000)):
            link.sendall(piece)


@case
def child_that_inherits_and_does_not_read(link):
    await_bytes(link)
    link.set_inheritable(True)
    subprocess.run(["sleep", "0.1"], check=True, close_fds=False)
    echo(link)


@case
def another_program(link):
    await_bytes(link)
    with subprocess.Popen(["env", "-i", "cat"], stdin=link, stdout=link):
        link.close()


@case
def spawned_program(link):
    await_bytes(link)
    copies = [(os.POSIX_SPAWN_DUP2, link.fileno(), number) for number in (0, 1)]
    child = os.posix_spawn("/bin/cat", ["cat"], {}, file_actions=copies)
    link.close()
    assert os.waitpid(child, 0)[1] == 0


@case
def stdio(link):
    await_bytes(link)
    libc = ctypes.CDLL(None)
    libc.fdopen.restype = ctypes.c_void_p
    file = ctypes.c_void_p(libc.fdopen(link.fileno(), b"r"))
    for size in (100_000, 200_000):
        piece = ctypes.create_string_buffer(size)
        assert libc.fread(piece, 1, size, file) == size
        link.sendall(piece.raw)
    assert libc.fgetc(file) == -1


@case
def passed_descriptor(link):
    await_bytes(link)
    here, there = socket.socketpair()
    socket.send_fds(here, [b"."], [link.fileno()])
    link.close()
    echo(socket.socket(fileno=socket.recv_fds(there, 1, 1)[1][0]))


def epoll_echo(link, flags):
    link.setblocking(False)
    before = kernel_bytes(link)[1]
    unsent = b""
    with select.epoll() as watch:
        watch.register(link, select.EPOLLIN | flags)
        while watch.poll():
            with contextlib.suppress(BlockingIOError):
                while piece := link.recv(3000):
                    unsent += piece
                break
            with contextlib.suppress(BlockingIOError):
                while unsent:
                    unsent = unsent[link.send(unsent) :]
            if flags == select.EPOLLONESHOT:
                watch.modify(link, select.EPOLLIN | flags | (select.EPOLLOUT if unsent else 0))
    assert kernel_bytes(link)[1] - before <= 1


@case
def edges(link):
    epoll_echo(link, select.EPOLLOUT | select.EPOLLET)


@case
def one_shots(link):
    epoll_echo(link, select.EPOLLONESHOT)


@case
def added_to_a_sleepers_set(link):
    with select.epoll() as watch:
        found = []
        sleeper = threading.Thread(target=lambda: found.extend(watch.poll()))
        sleeper.start()
        time.sleep(0.05)
        watch.register(link, select.EPOLLIN)
        sleeper.join()
    assert found == [(link.fileno(), select.EPOLLIN)]
    plain_echo(link)


@case
def set_inside_a_set(link):
    with select.epoll() as inner, select.epoll() as outer:
        inner.register(link, select.EPOLLIN)
        outer.register(inner, select.EPOLLIN)
        while outer.poll() and inner.poll() and (piece := link.recv(65536)):
            link.sendall(piece)


@case
def event_loop(link):
    async def serve():
        reader, writer = await asyncio.open_connection(sock=link)
        while piece := await reader.read(65536):
            writer.write(piece)
            await writer.drain()
        writer.close()
        await writer.wait_closed()

    asyncio.run(serve())


@case
def file(link):
    before = kernel_bytes(link)[0]
    with tempfile.TemporaryFile() as source:
        source.write(TEXT)
        source.seek(0)
        assert link.sendfile(source) == len(TEXT)
    assert kernel_bytes(link)[0] == before
    os._exit(0)


@client_of(file)
def _(link):
    time.sleep(0.1)
    assert read(link, len(TEXT) + 1) == TEXT


@case
def signals(link):
    libc = ctypes.CDLL(None, use_errno=True)
    signal.signal(signal.SIGALRM, lambda *_: None)
    byte = ctypes.create_string_buffer(1)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    assert (libc.recv(link.fileno(), byte, 1, 0), ctypes.get_errno()) == (-1, 4)
    signal.siginterrupt(signal.SIGALRM, False)
    link.sendall(b"!")
    assert libc.recv(link.fileno(), byte, 1, 0) == 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 20_000))
    assert (libc.recv(link.fileno(), byte, 1, 0), ctypes.get_errno()) == (-1, 11)


@client_of(signals)
def _(link):
    assert read(link, 1) == b"!"
    time.sleep(0.1)
    link.sendall(b"!")
    assert link.recv(1) == b""


@case
def killed_peer(link):
    assert read(link, 5) == b"last"


@client_of(killed_peer)
def _(link):
    link.sendall(b"last")
    time.sleep(0.1)
    print("done", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


@case
def killed_after_closing(link):
    assert read(link, 10 * len(TEXT) + 1) == 10 * TEXT


@client_of(killed_after_closing)
def _(link):
    link.sendall(10 * TEXT)
    link.close()
    os.kill(os.getpid(), signal.SIGKILL)


@case
def closed_by_syscall(link):
    number = link.detach()
    close = {"x86_64": 3, "aarch64": 57}[platform.machine()]
    assert ctypes.CDLL(None).syscall(close, number) == 0
    with tempfile.TemporaryFile(buffering=0) as private:
        # As with open(), and unlike dup2(), nothing tells us that the number is used again.
        if private.fileno() != number:
            assert fcntl.fcntl(private, fcntl.F_DUPFD, number) == number
        os.write(number, b"private")
        assert os.pread(number, 100, 0) == b"private"


@client_of(closed_by_syscall)
def _(link):
    assert link.recv(100) == b""


@case
def all_other_descriptors_closed(link):
    first = link.fileno() + 1
    ctypes.CDLL(None).closefrom(first)
    os.closerange(first, 2000)
    for number in range(first, 2000):
        with contextlib.suppress(OSError):
            os.close(number)
    with tempfile.TemporaryFile() as private:
        for number in range(first + 1, first + 40):
            os.dup2(private.fileno(), number)
        plain_echo(link)
        assert os.fstat(private.fileno()).st_size == 0


@case
def no_descriptor_left(link):
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    watch = select.epoll()
    link.recv(1, socket.MSG_PEEK)
    with contextlib.suppress(OSError):
        while True:
            os.dup(0)
    watch.register(link, select.EPOLLIN)
    while watch.poll() and (piece := link.recv(65536)):
        link.sendall(piece)


def many(link, another):
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    links = [link, *(another() for _ in range(200))]
    for each in 5 * links:
        each.sendall(b"?")
        assert read(each, 1) == b"?"


@case
def nearly_as_many_connections_as_descriptors(link):
    with socket.create_server(("", PORT + 1), backlog=256) as door:
        link.sendall(b"!")
        many(link, lambda: door.accept()[0])


@client_of(nearly_as_many_connections_as_descriptors)
def _(link):
    assert read(link, 1) == b"!"
    many(link, lambda: socket.create_connection((link.getpeername()[0], PORT + 1)))


def main(name, role, address):
    if role == "server":
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with socket.create_server(("", PORT), family=family) as door:
            print("listening", flush=True)
            link = door.accept()[0]
            warm_server(link)
            CASES[name](link)
    else:
        link = socket.create_connection((address, PORT))
        warm_client(link)
        CASES[name].client(link)


if __name__ == "__main__":
    main(*sys.argv[1:])
