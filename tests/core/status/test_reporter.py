"""Reports reach the store whatever text they hold."""

import asyncio
from types import SimpleNamespace

from headrace.status.report import Activity, Report
from headrace.status.reporter import Reporter
from headrace.tasks import background


async def test_a_lone_surrogate_in_any_text_is_replaced(embedded_site):
    text = "ö \ud800"
    activity = Activity(last_error=text, failing={text: text}, fault=("Broken", text))
    reporter = Reporter(embedded_site.store)
    reporter.offer(Report("planner", message=text))
    with reporter.reporting(Report("processor", message=text, activity={"Route/r": activity})):
        await reporter.send()
    reports = {report.worker: report for report in await embedded_site.store.all()}
    assert reports["planner"].message == reports["processor"].message == "ö ?"
    assert reports["processor"].activity["Route/r"].failing == {"ö ?": "ö ?"}


async def test_a_write_that_a_stop_interrupts_does_not_bring_a_report_back(embedded_site):
    store = embedded_site.store
    began, may_arrive = asyncio.Event(), asyncio.Event()
    writes = []

    async def write_late(*arguments):
        began.set()
        await may_arrive.wait()
        await store.put(*arguments)

    async def put(*arguments):
        """As on a thread or a socket, the first write is slow and outlives its caller."""
        writes.append(asyncio.create_task((store.put if writes else write_late)(*arguments)))
        await asyncio.shield(writes[-1])

    reporter = Reporter(SimpleNamespace(put=put))
    with reporter.reporting(Report("Destination/out")):
        async with background(reporter.run()):
            await began.wait()
    asyncio.get_running_loop().call_soon(may_arrive.set)
    await reporter.send()
    await asyncio.gather(*writes)
    assert await store.all() == []
