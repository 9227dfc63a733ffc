"""Stand-ins for CuPy's streams, events and graphs, which run work as late as a GPU may.

Work on a stream made with `cupy.cuda.Stream()` runs only when something waits for it, so a missing
wait gives wrong values. Default and unknown streams run their work at once.
"""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import cupy
from cupy.cuda import UnownedMemory

from tests.emulator import memory
from tests.emulator.device import Device, KernelError

_RUNNING = threading.RLock()


class _Current(threading.local):
    def __init__(self) -> None:
        self.device = 0
        self.streams: dict[int, Stream] = {}


CURRENT = _Current()


class Work:
    """A function of device arrays. Like a GPU, it knows their addresses and owns none of them."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._function = function
        self._memory = memory.live_allocations()  # a table may name any of them
        self.used: list[memory.Allocation] = []
        self._arguments = [self._disowned(x) for x in arguments]

    def _disowned(self, x: Any) -> Any:
        for allocation in self._memory if isinstance(x, cupy.ndarray) else ():
            if allocation.holds(x.data.ptr):
                self.used.append(allocation)
                unowned = UnownedMemory(x.data.ptr, x.nbytes, None, x.data.device_id)
                pointer = cupy.cuda.MemoryPointer(unowned, 0)
                return cupy.ndarray(x.shape, x.dtype, pointer, x.strides)
        return x

    def __call__(self) -> None:
        self._function(*self._arguments)


class Queue:
    """What all wrappers of one stream handle share."""

    by_handle: ClassVar[weakref.WeakValueDictionary[int, "Queue"]] = weakref.WeakValueDictionary()
    busy: ClassVar[set["Queue"]] = set()  # a stream's work outlives its last wrapper

    def __init__(self, is_late: bool) -> None:
        self.is_late = is_late
        self.pending: deque[Callable[[], None]] = deque()
        self.queued = 0
        self.follows: dict[Queue, int] = {}  # how much of each queue precedes this one's next work
        self.captured: list[Work] | None = None

    def add(self, work: Callable[[], None]) -> None:
        with _RUNNING:
            self.pending.append(work)
            self.queued += 1
            Queue.busy.add(self)
            if not self.is_late:
                self.run_until(self.queued)

    def run_until(self, count: int) -> None:
        with _RUNNING:
            while self.queued - len(self.pending) < count:
                self.pending.popleft()()
            if not self.pending:
                Queue.busy.discard(self)

    def launch(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        if not self.is_late:
            function(*arguments)
        elif self.captured is not None:
            self.captured.append(Work(function, arguments))
        else:
            with _RUNNING:
                work, position = Work(function, arguments), self.queued
                self.add(lambda: self._run_checked(work, position))

    def _run_checked(self, work: Work, position: int) -> None:
        """A pool gives freed memory to the next work on the stream that allocated it."""
        for allocation in work.used:
            elsewhere = allocation.is_freed and allocation.queue is not self
            if elsewhere and allocation.followed.get(self, 0) <= position:
                raise KernelError("a stream used memory that another stream had freed")
        work()

    def refuse_capture(self, what: str) -> None:
        if self.captured is not None:
            raise KernelError(f"{what} is not allowed while a stream is capturing")


_DEFAULT_QUEUE = Queue(is_late=False)


class Stream:
    """Stands in for `cupy.cuda.Stream`. None waits for the default stream, as if non-blocking."""

    device: ClassVar[Device]
    null: ClassVar["Stream"]

    def __init__(self, null: bool = False, non_blocking: bool = False) -> None:
        self.queue, self.ptr = _DEFAULT_QUEUE, 0
        if not null:
            self.queue = Queue(is_late=True)
            self.ptr = id(self.queue)
            Queue.by_handle[self.ptr] = self.queue

    @classmethod
    def from_external(cls, obj: Any) -> "Stream":
        stream = cls(null=True)
        _, stream.ptr = obj.__cuda_stream__()
        stream.queue = Queue.by_handle.get(stream.ptr, _DEFAULT_QUEUE)
        return stream

    def use(self) -> "Stream":
        CURRENT.streams[CURRENT.device] = self
        return self

    def __enter__(self) -> "Stream":
        self._previous = get_current_stream()
        return self.use()

    def __exit__(self, *args: object) -> None:
        self._previous.use()

    def synchronize(self) -> None:
        self.queue.refuse_capture("a wait")
        self.device.waits += 1
        self.queue.run_until(self.queue.queued)

    def record(self) -> "Event":
        event = Event()
        event.record(self)
        return event

    def wait_event(self, event: "Event") -> None:
        self.queue.refuse_capture("a wait for an event")
        other, count = event.queue, event.count
        self.queue.follows[other] = count
        self.queue.add(lambda: other.run_until(count))

    def is_capturing(self) -> bool:
        return self.queue.captured is not None

    def begin_capture(self) -> None:
        if not self.queue.is_late:
            raise RuntimeError("cannot capture on the default (legacy) stream")
        self.queue.captured = []

    def end_capture(self) -> "Graph":
        graph, self.queue.captured = Graph(self.queue.captured or []), None
        return graph


Stream.null = Stream(null=True)


def get_current_stream() -> Stream:
    return CURRENT.streams.get(CURRENT.device, Stream.null)


def synchronize_device() -> None:
    Stream.device.waits += 1
    with _RUNNING:
        for queue in [reference() for reference in Queue.by_handle.valuerefs()]:
            if queue is not None:
                queue.refuse_capture("a wait for the device")
                queue.run_until(queue.queued)


def forget_work() -> None:
    """Drop what nothing waited for, and with it the memory that it kept."""
    while Queue.busy:
        Queue.busy.pop().pending.clear()
    _DEFAULT_QUEUE.follows.clear()


class Graph:
    def __init__(self, captured: Sequence[Work]) -> None:
        self._captured = captured

    def launch(self, stream: Stream | None = None) -> None:
        (stream or get_current_stream()).queue.add(self._replay)

    def _replay(self) -> None:
        for work in self._captured:
            if any(allocation.is_freed for allocation in work.used):
                raise KernelError("a graph used memory that was freed after its capture")
            work()


class Event:
    """Stands in for `cupy.cuda.Event`. It reads the host's clock, which says nothing of a GPU."""

    by_handle: ClassVar[weakref.WeakValueDictionary[int, "Event"]] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        self.ptr = id(self)
        Event.by_handle[self.ptr] = self

    @property
    def done(self) -> bool:
        get_current_stream().queue.refuse_capture("asking an event")
        return self.queue.queued - len(self.queue.pending) >= self.count

    def record(self, stream: Stream | None = None) -> None:
        self.queue = (stream or get_current_stream()).queue
        self.queue.refuse_capture("an event for use outside the graph")
        self.count, self.seconds = self.queue.queued, time.perf_counter()

    def synchronize(self) -> None:
        Stream.device.waits += 1
        self.queue.run_until(self.count)


def wait_outside_graph(stream: int, event: int, flags: int) -> None:
    """`cudaStreamWaitEvent`, as a graph's node that waits for an event of the world outside."""
    queue = Queue.by_handle[stream]
    if flags != 1 or queue.captured is None:
        raise NotImplementedError("only cudaEventWaitExternal during a capture is emulated")

    def wait() -> None:
        awaited = Event.by_handle[event]  # it must outlive the graph
        awaited.queue.run_until(awaited.count)

    queue.launch(wait, ())


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    return (end_event.seconds - start_event.seconds) * 1000
