"""`headrace run`, with the workers that it starts."""

import json
import signal

from support.manifests import T0, file_destination, route, update, write
from support.site import headrace, parquet_rows
from support.waiting import until

OUT = file_destination("out", "out")
SUM = {"aggregate": {"window": "1h", "grace": "1h", "fn": ["sum"]}}


async def test_input_is_fed_drained_and_written(site):
    write(site.folder / "m.yaml", route("each", SUM), route("across", SUM, key=[]), OUT)
    lines = [{"topic": f"t{n % 2}", "recvMs": T0 + n, "message": update(n)} for n in range(5)]
    (site.folder / "in").write_text("\n".join(map(json.dumps, lines)))

    assert await site.ended(site.start("run", "m.yaml", "--input", "in")) == 0

    assert sorted(row["valueDouble"] for row in parquet_rows(site.folder / "out")) == [4, 6, 10]


async def test_edits_take_effect_without_a_restart_and_a_bad_one_changes_nothing(embedded_site):
    site, manifest = embedded_site, embedded_site.folder / "m.yaml"
    steady = route("steady", SUM, to="sums"), file_destination("sums", "sums"), OUT

    def marking(mark):
        return route("edited", {"project": {"keep": [], "set": {"mark": mark}}})

    write(manifest, marking(1), *steady)
    run = site.start("run", "m.yaml")
    await until(site.store.all, "the workers")
    await site.publish(("t", T0, update(1)))
    await site.delivered("out", 1)

    write(manifest, marking(2), *steady)

    async def second_plan():
        return (await site.plan()).version == 2

    await until(second_plan)
    await site.publish(("t", T0, update(2)))
    write(manifest, route("edited", {"projekt": {}}), *steady)
    await until(lambda: "projekt: unknown key" in run.log.read_text(), "the problem to be shown")
    await site.publish(("t", T0, update(4)), ("t", T0 + 3_600_000, update(0)))

    assert [body["mark"] for body in await site.delivered("out", 4)] == [1, 2, 2, 2]
    assert [body["agg"] for body in await site.delivered("sums", 1)] == [{"sum": 7}]
    assert "another run" in headrace("run", manifest, env=site.environment).stderr
    await site.counts_up_to("Destination/sums", "out", 1)
    run.send_signal(signal.SIGINT)
    assert await site.ended(run) == 0
    assert "starting it again" not in run.log.read_text()
    assert [row["valueDouble"] for row in parquet_rows(site.folder / "sums")] == [7]


async def test_workers_finish_their_files_when_run_is_killed(embedded_site):
    site = embedded_site
    write(site.folder / "m.yaml", route(), OUT)
    run = site.start("run", "m.yaml")
    await until(site.store.all, "the workers")
    await site.publish(("t", T0, update(1)))
    await site.counts_up_to("Destination/out", "out", 1)
    run.kill()
    (row,) = await until(lambda: parquet_rows(site.folder / "out"))
    assert row["valueLong"] == 1
