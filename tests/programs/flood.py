"""flood.py requests|junk SOURCE TARGET PORT SECONDS: floods a host of the tests' own network.

The requests are for rdmacm's PORT, and are never confirmed. Half of the junk has a right ICRC.
"""

import itertools
import random
import socket
import struct
import sys
import time
import zlib

ROCE_PORT = 4791
SOURCE_PORT = 50000


def sealed(packet, source, target):
    """With its ICRC, which covers the headers but for the fields that routers change."""
    udp_bytes = 8 + len(packet) + 4
    ip = struct.pack("!BBHHHBBH", 0x45, 0xFF, 20 + udp_bytes, 0, 0x4000, 0xFF, 17, 0xFFFF)
    udp = struct.pack("!HHHH", SOURCE_PORT, ROCE_PORT, udp_bytes, 0xFFFF)
    covered = b"\xff" * 8 + ip + source + target + udp + packet[:4] + b"\xff" + packet[5:]
    return packet + struct.pack("<I", zlib.crc32(covered))


def management(attribute, body):
    transport = struct.pack("!BBHII II", 0x64, 0, 0xFFFF, 1, 0, 0x8001_0000, 1)
    return transport + struct.pack("!4B4xQH6x", 1, 7, 2, 3, 1, attribute) + body.ljust(232, b"\0")


def request(number, source, target, port):
    gids = b"".join(b"\0" * 10 + b"\xff\xff" + address for address in (source, target))
    addresses = b"".join(address.rjust(16, b"\0") for address in (source, target))
    qp = 2 + number % 0xFF_FF00
    body = struct.pack("!I4xQQ8xI", number, 0x0106_0000 | port, 7, qp << 8 | 4)
    body += struct.pack("!IIIHBBHH", 4, 20 << 3, 20 << 3 | 7, 0xFFFF, 0x37, 0xF0, 0xFFFF, 0xFFFF)
    body += gids + struct.pack("!5xBxB44x", 64, 18 << 3)
    return management(0x10, body + struct.pack("!BBH", 0, 0x40, 1234) + addresses)


def junk(dice, source, target):
    if dice.random() < 0.5:
        return dice.randbytes(dice.randrange(1400))
    if dice.random() < 0.3:
        packet = management(dice.randrange(0x10, 0x1B), dice.randbytes(232))
    else:
        head = struct.pack("!BBHI", dice.randrange(256), 0, 0xFFFF, dice.randrange(1 << 24))
        packet = head + dice.randbytes(4 * dice.randrange(1, 300))
    return sealed(packet, source, target)


def main(kind, source, target, port, seconds):
    ends = socket.inet_aton(source), socket.inet_aton(target)
    dice = random.Random(1)
    if kind == "junk":
        datagrams = itertools.cycle([junk(dice, *ends) for _ in range(10_000)])
    else:
        datagrams = (sealed(request(n, *ends, int(port)), *ends) for n in itertools.count(1))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.bind((source, SOURCE_PORT))
        print("flooding", flush=True)
        end = time.monotonic() + float(seconds)
        sent = 0
        while time.monotonic() < end:
            sender.sendto(next(datagrams), (target, ROCE_PORT))
            sent += 1
    print(sent)


if __name__ == "__main__":
    main(*sys.argv[1:])
