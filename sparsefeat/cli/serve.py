"""`sparsefeat serve`."""

import re
import signal
import sys
from typing import Annotated

from typer import Option

from sparsefeat import limits
from sparsefeat.cli.options import ModelFile
from sparsefeat.cli.terminal import print_message
from sparsefeat.errors import SpecError


def serve(
    model: ModelFile,
    socket: Annotated[
        str | None, Option(metavar="PATH", help="Listen on this Unix socket.")
    ] = None,
    socket_mode: Annotated[
        str, Option(metavar="OCTAL", help="The socket's permissions; 660 admits its group.")
    ] = "600",
    port: Annotated[
        int | None, Option(metavar="N", min=0, max=65535, help="Listen on this TCP port instead.")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address for --port.")] = "127.0.0.1",
    allow_tcp_tell: Annotated[
        bool, Option("--allow-tcp-tell", help="Let any TCP client change the model.")
    ] = False,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The spam class. [default: the model's, or spam]")
    ] = None,
    max_size: Annotated[
        int,
        Option(metavar="BYTES", min=1, max=limits.MESSAGE_BYTES, help="The maximum message size."),
    ] = limits.SERVER_MESSAGE_BYTES,
    timeout: Annotated[
        float,
        Option(
            metavar="SECONDS", min=0.01, max=3600, help="The time limit for receiving a request."
        ),
    ] = limits.SERVER_TIMEOUT_SECONDS,
    max_connections: Annotated[
        int, Option(metavar="N", min=1, help="Clients served at once; others wait.")
    ] = limits.SERVER_CONNECTIONS,
) -> None:
    """Filter mail over SpamAssassin's spamd protocol."""
    if bool(socket) == (port is not None):
        raise SpecError("Pass either --socket PATH or --port N.")
    if not re.fullmatch("0?[0-7]{3}", socket_mode):
        raise SpecError(f"--socket-mode takes permissions such as 660, got {socket_mode!r}.")
    if not host:
        raise SpecError("--host takes an address; 0.0.0.0 is every interface.")
    from sparsefeat.server.commands import CommandHandler
    from sparsefeat.server.listener import SpamdServer

    handler = CommandHandler(model, positive, allow_tell=bool(socket) or allow_tcp_tell)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with SpamdServer(
        socket or (host, port or 0),
        handler.respond,
        socket_mode=int(socket_mode, 8),
        timeout=timeout,
        max_connections=max_connections,
        max_message_bytes=max_size,
    ) as server:
        print_message(f"Listening on {socket or f'{host} port {server.socket.getsockname()[1]}'}.")
        server.serve_forever()
