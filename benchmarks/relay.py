"""A relay on loopback that behaves like a link between cities."""

import asyncio
import threading
import time
from contextlib import suppress

BYTES_PER_SECOND = 100e6 / 8
ROUND_TRIP = 0.040


def relay_to(port):
    """Open a loopback port that forwards, slowly, to `port`. Returns its number."""
    loop = asyncio.new_event_loop()

    async def connected(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_carry(reader, far_writer), _carry(far_reader, writer))

    server = loop.run_until_complete(asyncio.start_server(connected, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return server.sockets[0].getsockname()[1]


async def _carry(reader, writer):
    in_flight = asyncio.Queue(maxsize=256)

    async def take():
        line_free = 0.0
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                line_free = max(line_free, time.monotonic()) + len(data) / BYTES_PER_SECOND
                await in_flight.put((line_free + ROUND_TRIP / 2, data))
        await in_flight.put(None)

    async def deliver():
        with suppress(OSError):
            while packet := await in_flight.get():
                await asyncio.sleep(packet[0] - time.monotonic())
                writer.write(packet[1])
                await writer.drain()
            writer.write_eof()

    await asyncio.gather(take(), deliver())
