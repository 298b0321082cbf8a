"""The standard job in Quix Streams: exactly once, with its changelog, committing every 100 ms."""

import sys

from quixstreams import Application
from quixstreams.dataframe.windows import Count, Max, Mean, Min

servers, source, target, group = sys.argv[1:]
app = Application(
    broker_address=servers,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=0.1,
    producer_extra_config={"compression.type": "lz4"},
    loglevel="WARNING",
)
readings = app.topic(source, timestamp_extractor=lambda value, *_: value["header"]["timestamp_ms"])
(
    app.dataframe(readings)
    .filter(lambda update: update["body"]["samples"][0]["quality"] == "GOOD")
    .apply(lambda update: update["body"]["samples"][0]["value"])
    .tumbling_window(duration_ms=10_000, grace_ms=1000)
    .agg(avg=Mean(), min=Min(), max=Max(), count=Count())
    .final()
    .to_topic(app.topic(target))
)
app.run()
