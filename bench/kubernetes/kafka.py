"""librdkafka's mock cluster, a producer and a consumer, from the library beside $KUBERNETES_BIN.

As a program it is a consumer, which waits for each message until SIGTERM.
Usage: kafka.py BROKERS TOPIC SECONDS
"""

import ctypes
import os
import signal
import sys
import time
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

PRODUCER, CONSUMER = 0, 1
COPY_PAYLOAD = 2
TIMEOUT_MS = 30000
HEARTBEAT_S = 1  # a partition that moves waits for one
MAX_OVERSHOOT_S = 0.2


class Partition(ctypes.Structure):
    """The start of an rd_kafka_topic_partition_t."""

    _fields_ = [("topic", c_char_p), ("partition", c_int32), ("offset", c_int64)]


# It needs its own OpenSSL, so this module must be imported before Python's `ssl`.
PATH = Path(os.environ.get("KUBERNETES_BIN", "")).parent / "lib/librdkafka.so.1"
LIBRARY: Any = ctypes.CDLL(str(PATH)) if PATH.exists() else None


def call(name: str, *arguments: object, gives: Any = c_int) -> Any:
    function = LIBRARY[f"rd_kafka_{name}"]
    function.restype = gives
    return function(*(item.encode() if isinstance(item, str) else item for item in arguments))


def make(name: str, *arguments: object) -> c_void_p:
    return c_void_p(call(name, *arguments, gives=c_void_p))


def check(name: str, *arguments: object) -> None:
    if (code := call(name, *arguments)) != 0:
        raise OSError(f"{name}: {call('err2str', code, gives=c_char_p).decode()}")


def client(kind: int, settings: dict[str, str]) -> c_void_p:
    conf = make("conf_new")
    for name, value in settings.items():
        check("conf_set", conf, name, value, None, c_size_t(0))
    return make("new", kind, conf, ctypes.create_string_buffer(512), c_size_t(512))


def start_broker() -> tuple[c_void_p, str]:
    """The cluster, which lives in this process, and its address on loopback."""
    cluster = make("mock_cluster_new", client(PRODUCER, {"log_level": "3"}), 1)
    call("mock_set_group_consumer_heartbeat_interval_ms", cluster, HEARTBEAT_S * 1000)
    return cluster, call("mock_cluster_bootstraps", cluster, gives=c_char_p).decode()


class Topic:
    """One with a consumer group of the same name."""

    def __init__(self, cluster: c_void_p, brokers: str, name: str, partitions: int) -> None:
        check("mock_topic_create", cluster, name, partitions, 1)
        self.name, self.partitions, self.produced = name, partitions, 0
        producer = client(PRODUCER, {"bootstrap.servers": brokers, "linger.ms": "200"})
        self.topic = make("topic_new", producer, name, None)
        self.reader = client(CONSUMER, {"bootstrap.servers": brokers, "group.id": name})

    def produce_until(self, total: float) -> None:
        while self.produced < total:
            check("produce", self.topic, self.produced % self.partitions, COPY_PAYLOAD, b"m",
                  c_size_t(1), None, c_size_t(0), None)
            self.produced += 1

    def offsets(self) -> list[tuple[int, int]]:
        """Each partition's committed offset and lag. Like kafka_exporter, -1 before a commit."""
        asked = make("topic_partition_list_new", self.partitions)
        entries = [call("topic_partition_list_add", asked, self.name, number,
                        gives=POINTER(Partition)).contents for number in range(self.partitions)]
        check("committed", self.reader, asked, TIMEOUT_MS)
        found = []
        for entry in entries:
            first, end = c_int64(), c_int64()
            check("query_watermark_offsets", self.reader, self.name, entry.partition, byref(first),
                  byref(end), TIMEOUT_MS)
            lag = end.value - entry.offset
            found.append((entry.offset, lag) if entry.offset >= 0 else (-1, -1))
        call("topic_partition_list_destroy", asked)
        return found


def consume(brokers: str, topic: str, message_s: float) -> None:
    """It commits every 5 s, by default. What a sleep overshoots is taken off the next."""
    stopped = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    consumer = client(CONSUMER, {"bootstrap.servers": brokers, "group.id": topic, "log_level": "2",
                                 "group.protocol": "consumer", "auto.offset.reset": "earliest"})
    topics = make("topic_partition_list_new", 1)
    call("topic_partition_list_add", topics, topic, -1)
    check("poll_set_consumer", consumer)
    check("subscribe", consumer, topics)
    owed_s = 0.0
    while not stopped:
        if message := make("consumer_poll", consumer, 200):
            began_s = time.monotonic()
            call("message_destroy", message)
            time.sleep(max(0, owed_s + message_s))
            owed_s = max(owed_s + message_s - (time.monotonic() - began_s), -MAX_OVERSHOOT_S)
    check("consumer_close", consumer)


if __name__ == "__main__":
    consume(sys.argv[1], sys.argv[2], float(sys.argv[3]))
