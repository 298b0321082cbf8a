"""Births, deaths, sequence numbers, and when an alias may be believed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.connectors.sparkplug.schema import DataType
from support.sparkplug_host import Bench, bd_seq, born

A_THEN_B = born("A", 1), born("B", 2)
B_THEN_A = born("A", 2), born("B", 1)


def test_messages_out_of_order_and_repeats_cost_nothing(bench):
    bench.send("NBIRTH", 253, born("A", 1))
    for seq, value in ((255, 2), (0, 3), (0, 3), (254, 1), (1, 4), (1, 4)):
        bench.data(seq, 1, value)
    bench.wait(20)
    assert bench.values() == {"A": [0, 1, 2, 3, 4]}
    assert (bench.requests, bench.feed.losses, bench.refused) == ([], [], [])


def test_a_gap_is_counted_and_its_data_waits_for_a_birth_with_the_same_aliases(bench):
    bench.send("NBIRTH", 0)
    bench.send("DBIRTH", 1, *A_THEN_B)
    bench.data(4, 1, 7, "DDATA")
    bench.wait(1)
    assert (bench.feed.losses, len(bench.requests)) == ([(2, "messages of g/n are missing")], 1)
    bench.send("NBIRTH", 0)
    assert bench.feed.values("A") == [0]
    bench.send("DBIRTH", 1, born("B", 2), born("A", 1, 8))
    assert (bench.feed.values("A"), bench.refused) == ([0, 7, 8], [])


@pytest.mark.parametrize("answer", [B_THEN_A, (*A_THEN_B, bd_seq(9)), None])
def test_data_after_a_gap_is_refused_unless_a_birth_confirms_it(bench, answer):
    bench.send("NBIRTH", 0, *A_THEN_B, bd_seq(8))
    bench.data(2, 1, 7)
    bench.wait(1)
    bench.send("NBIRTH", 0, *answer, bd_seq(8)) if answer else bench.wait(5)
    assert 7 not in bench.feed.values("A") + bench.feed.values("B")
    assert bench.refused == ["no birth has confirmed the alias 1"]
    assert ("g/n" in bench.feed.limits, "g/n" in bench.feed.failures) == (not answer,) * 2


@pytest.mark.parametrize(
    ("settings", "seq", "expected"),
    [({}, 2, [0, 1, 2]), ({}, 3, [0, 1]), ({"trustAliases": True}, 3, [0, 1, 2])],
)
def test_after_a_restart_a_node_that_ignores_requests_is_read_if_nothing_was_missed(
    settings, seq, expected
):
    bench = Bench(**settings)
    bench.send("NBIRTH", 0, *A_THEN_B)
    bench.data(1, 1, 1)
    bench.restart()
    assert len(bench.requests) == 1
    bench.data(seq, 1, 2)
    bench.wait(5)
    assert bench.feed.values("A") == expected


def test_after_a_crash_the_saved_number_is_not_believed(bench):
    bench.send("NBIRTH", 0, *A_THEN_B)
    bench.restart()
    bench.wait(1)
    bench.connect()
    bench.data(1, 1, 2)
    bench.wait(5)
    assert (bench.feed.values("A"), len(bench.refused)) == ([0], 1)


def test_an_unknown_alias_costs_no_other_metric_and_requests_are_few(bench):
    bench.send("NBIRTH", 0, *A_THEN_B, born("C", 2))
    for seq in range(1, 61):
        bench.send("NDATA", seq, {"alias": 2, "int_value": 5}, {"alias": 1, "int_value": seq})
        bench.wait(1)
    assert bench.values() == {"A": list(range(61)), "B": [0], "C": [0]}
    assert len(bench.refused) == 60
    assert [at - 1000 for at in bench.requests] == [0, 5, 15, 30, 50]


def test_metrics_with_names_and_types_need_no_birth(bench):
    bench.send("DDATA", 9, born("A", None, 2**32 - 3))
    assert (bench.values(), len(bench.requests)) == ({"A": [-3]}, 1)


def test_a_death_marks_every_signal_once_unless_it_is_stale(bench):
    bench.send("NBIRTH", 0, born("A", 1), bd_seq(4))
    bench.send("DBIRTH", 1, born("B", 2))
    bench.send("NDEATH", None, bd_seq(3))
    assert bench.values() == {"A": [0], "B": [0]}
    for _ in range(2):
        bench.send("NDEATH", None, bd_seq(4), timestamp=5)
    assert bench.values() == {"A": [0, None], "B": [0, None]}
    death = bench.feed.samples["B"][-1]
    assert (death.quality, death.reason, death.source_time) == ("BAD", "unreachable", None)
    bench.restart()
    assert bench.requests == []


def test_a_birth_repeats_no_reading_and_outdates_a_death(bench):
    for _ in range(2):
        bench.send("NBIRTH", 0, born("A", 1, 5, timestamp=1000), timestamp=2000)
    bench.send("NDEATH", None)
    bench.send("NBIRTH", 0, born("A", 1, 5, timestamp=1000), timestamp=9000)
    times = [each.source_time and each.source_time.timestamp() for each in bench.feed.samples["A"]]
    assert (bench.feed.values("A"), times) == ([5, None, 5, 5], [1, None, 1, 9])


def test_what_a_new_birth_leaves_out_is_retired_or_marked(bench):
    bench.send("NBIRTH", 0, *A_THEN_B)
    bench.send("DBIRTH", 1, born("C", 3, 1))
    bench.send("NBIRTH", 0, born("A", 1))
    bench.wait(5)
    assert [signal.name for signal in bench.feed.retired] == ["B"]
    assert bench.feed.values("C") == [1, None]


def test_a_retained_birth_gives_no_values_and_is_not_believed(bench):
    bench.send("NBIRTH", 0, *A_THEN_B, retain=True)
    bench.data(1, 1, 7)
    bench.wait(5)
    assert (bench.values(), len(bench.refused)) == ({}, 1)


def test_the_readings_of_one_message_keep_their_order_and_the_last_live_one_is_repeated():
    bench = Bench(publish={"refreshEvery": "10s"})
    bench.send("NBIRTH", 0, born("A", 1))
    readings = [
        {"int_value": 1},
        {"is_null": True},
        {"int_value": 2},
        {"int_value": 3, "is_historical": True},
    ]
    bench.send("NDATA", 1, *({"alias": 1} | each for each in readings))
    bench.wait(15)
    assert bench.values() == {"A": [0, 1, None, 2, 3, 2]}


def test_a_steady_value_is_repeated_only_while_its_node_is_online():
    bench = Bench(publish={"refreshEvery": "10s"})
    bench.send("NBIRTH", 0, born("A", 1, 5))
    bench.send("NDATA", 1, {"alias": 1, "int_value": 4, "is_historical": True})
    bench.wait(25)
    bench.send("NDEATH", None)
    bench.wait(25)
    assert bench.feed.values("A") == [5, 4, 5, 5, None]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["data"] * 4 + ["renumber", "reconnect", "restart", "crash", "wait"]),
            st.sampled_from([False, False, True]),
        ),
        max_size=40,
    )
)
def test_no_value_has_a_wrong_name_whatever_is_lost(steps):
    """A metric's value is its index. The node answers each request a step later."""
    bench = Bench()
    names = ["A", "B", "C"]
    seq = session = layout = answered = 0

    def send(is_lost, kind, *metrics):
        nonlocal seq
        seq += 1
        if not is_lost:
            bench.send(kind, seq % 256, *metrics)

    def alias_of(index):
        return index + layout

    def device_birth(is_lost):
        send(is_lost, "DBIRTH", *(born(name, alias_of(n), n) for n, name in enumerate(names)))

    def birth(is_lost):
        send(is_lost, "NBIRTH", bd_seq(session))
        device_birth(is_lost)

    birth(False)
    for step, is_lost in [*steps, ("wait", False), ("wait", False), ("wait", False)]:
        requests = len(bench.requests)
        match step:
            case "data":
                send(is_lost, "DDATA", *({"alias": alias_of(n), "int_value": n} for n in range(3)))
            case "renumber":
                layout += 1
                device_birth(is_lost)
            case "reconnect":
                layout += 1
                session += 1
                birth(is_lost)
            case "restart":
                bench.restart()
            case "crash":
                bench.connect()
            case "wait":
                bench.wait(4)
        if requests > answered:
            answered = requests
            birth(is_lost)
    for index, name in enumerate(names):
        assert set(bench.feed.values(name)) - {None} == {index}


def test_a_type_in_a_data_message_replaces_that_of_the_birth(bench):
    bench.send("NBIRTH", 0, born("A", 1))
    bench.send("NDATA", 1, {"alias": 1, "datatype": DataType.Double, "double_value": 1.5})
    assert bench.feed.values("A") == [0, 1.5]


def test_the_notes_of_the_first_format_are_read(bench):
    bench.feed.notes = {
        "sparkplug nodes": [["g", "n"]],
        "sparkplug node g/n": {"bdSeq": 3, "devices": ["", "d"], "seq": 8, "current": ["d"]},
        "sparkplug birth g/n/d": "eJybOO0IoyMz4+KkxKJDEwAj+gVc",
    }
    bench.connect()
    bench.data(9, 1, 2**32 - 7, "DDATA")
    bench.wait(5)
    assert (bench.values(), bench.feed.signals["A"].metadata.unit) == ({"A": [-7]}, "bar")
