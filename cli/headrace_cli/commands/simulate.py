import asyncio
from pathlib import Path
from typing import Annotated

import typer

from headrace.tasks import run_together
from headrace_cli.options import stop_on_signals
from headrace_cli.output import Failure


def simulate(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    opcua_port: Annotated[int, typer.Option(min=1, max=65535)] = 4840,
    modbus_port: Annotated[int, typer.Option(min=1, max=65535)] = 5020,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append each value served, as JSON lines.")
    ] = None,
) -> None:
    """Serve a small plant over real OPC UA and Modbus TCP."""
    try:
        from headrace_services.simulator import simulate as serve_plant
    except ModuleNotFoundError as error:
        raise Failure(f"the simulator needs {error.name}: install headrace[all]") from None

    def announce() -> None:
        print(f"A press is at opc.tcp://{host}:{opcua_port}", flush=True)
        print(f"A power meter is on Modbus TCP at {host}:{modbus_port}", flush=True)

    async def serve_until_stopped() -> None:
        plant = serve_plant(host, opcua_port, modbus_port, on_ready=announce, journal=journal)
        await run_together(plant, stop_on_signals().wait())

    asyncio.run(serve_until_stopped())
