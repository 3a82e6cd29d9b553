"""TLS, subprocesses and signals, whose callbacks the hosts make without `call_soon`."""

import asyncio
import os
import signal
import ssl
import sys

import pytest

import jsloop

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs Unix signals")


def probing(base, probe, *callbacks):
    """A protocol of this base class that probes these callbacks."""

    def method(name):
        def callback(self, *args):
            probe(name)
            return getattr(base, name)(self, *args)

        return callback

    return type("Probing", (base,), {name: method(name) for name in callbacks})


async def echo(reader, writer):
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.close()


def test_a_megabyte_crosses_tls_with_a_checkpoint_after_each_callback(run, tls, probe):
    callbacks = {"connection_made", "data_received", "connection_lost"}
    sent = os.urandom(1 << 20)

    async def main():
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        protocol = probing(asyncio.StreamReaderProtocol, probe, *callbacks)(reader)
        async with await asyncio.start_server(echo, "127.0.0.1", 0, ssl=tls[0]) as server:
            address = server.sockets[0].getsockname()
            transport, _ = await loop.create_connection(lambda: protocol, *address, ssl=tls[1])
            assert transport.get_protocol() is protocol
            transport.write(sent)
            received = await reader.readexactly(len(sent))
            transport.close()
            await reader.read()
        return received

    assert run(main) == sent
    assert probe.checkpoints == callbacks


def test_a_connection_can_be_upgraded_to_tls(run, tls):
    async def upgrade(reader, writer):
        await writer.start_tls(tls[0])
        await echo(reader, writer)

    async def main():
        async with await asyncio.start_server(upgrade, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            await writer.start_tls(tls[1], server_hostname="127.0.0.1")
            writer.write(b"secret\n")
            line = await reader.readline()
            writer.close()
            await writer.wait_closed()
        return line

    assert run(main) == b"secret\n"


def test_an_untrusted_certificate_fails_and_the_program_still_ends(run, tls):
    async def main():
        async with await asyncio.start_server(echo, "127.0.0.1", 0, ssl=tls[0]) as server:
            distrust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            await asyncio.open_connection(*server.sockets[0].getsockname(), ssl=distrust)

    with pytest.raises(ssl.SSLCertVerificationError):
        run(main)


def test_a_subprocess_talks_to_an_async_function(run):
    @jsloop.async_function
    async def shout(text):
        command = [
            sys.executable,
            "-S",
            "-c",
            "print(input().upper(), end=''); raise SystemExit(3)",
        ]
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
        return (await child.communicate(text))[0], child.returncode

    assert run(lambda: jsloop.Promise.all([shout(b"a"), shout(b"b")])) == [(b"A", 3), (b"B", 3)]


def test_a_subprocess_keeps_the_program_alive_with_a_checkpoint_after_each_callback(run, probe):
    callbacks = {"pipe_data_received", "pipe_connection_lost", "process_exited"}

    async def main():
        protocol = probing(asyncio.SubprocessProtocol, probe, *callbacks)
        protocol.connection_made = lambda self, transport: setattr(self, "transport", transport)
        protocol.connection_lost = lambda self, error: self.transport.close()
        command = [sys.executable, "-S", "-c", "print('output')"]
        return await asyncio.get_running_loop().subprocess_exec(protocol, *command)

    transport, _ = run(main)
    assert (transport.get_returncode(), probe.checkpoints) == (0, callbacks)


@posix_only
def test_a_signal_handler_can_abort_and_has_a_checkpoint(run, probe):
    async def main():
        loop, controller = asyncio.get_running_loop(), jsloop.AbortController()
        loop.add_signal_handler(signal.SIGUSR1, lambda: (probe("signal"), controller.abort()))
        jsloop.set_timeout(os.kill, 1, os.getpid(), signal.SIGUSR1)
        with pytest.raises(jsloop.AbortError):
            await jsloop.sleep(10**9, signal=controller.signal)
        assert loop.remove_signal_handler(signal.SIGUSR1)

    run(main)
    assert probe.checkpoints == {"signal"}


@posix_only
def test_a_signal_gets_through_an_endless_chain_of_tasks(run, log):
    def chain():
        if not log:
            jsloop.set_immediate(chain)

    def main():
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, log, "signal")
        jsloop.set_timeout(os.kill, 2, os.getpid(), signal.SIGUSR1)
        chain()

    run(main)
    assert log == ["signal"]


@posix_only
def test_ctrl_c_under_asyncios_runner_cancels_a_wait_for_a_promise(loop_factory, log):
    async def main():
        jsloop.set_timeout(signal.raise_signal, 1, signal.SIGINT)
        try:
            await jsloop.sleep(10**9)
        except asyncio.CancelledError:
            log("cancelled")
            raise

    with pytest.raises(KeyboardInterrupt), asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(main())
    assert log == ["cancelled"]
