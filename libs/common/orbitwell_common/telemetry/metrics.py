"""Every metric. A label's value is a word of our own, or the name that the operator gave an upstream.

No label is called `job` or `instance`, which are Prometheus's own.
"""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.metrics import disable_created_metrics

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0)
REGISTRY = CollectorRegistry()

disable_created_metrics()  # type: ignore[no-untyped-call]


def _counter(name: str, help: str, *labels: str) -> Counter:
    return Counter(name, help, labels, "orbitwell", registry=REGISTRY)


def _gauge(name: str, help: str, *labels: str) -> Gauge:
    return Gauge(name, help, labels, "orbitwell", registry=REGISTRY)


def _histogram(name: str, help: str, *labels: str, bounds: Sequence[float] = SECONDS) -> Histogram:
    return Histogram(name, help, labels, "orbitwell", registry=REGISTRY, buckets=bounds)


HTTP_REQUESTS = _counter("http_requests_total", "HTTP requests, by the route's template.", "route", "status")
HTTP_SECONDS = _histogram("http_request_seconds", "Time until a reply begins.", "route")
REQUESTS = _counter("requests_total", "Commands and queries answered over the bus.", "service", "request", "outcome")
REQUEST_SECONDS = _histogram("request_seconds", "Time that a service takes to answer.", "service", "request")
STAGE_SECONDS = _histogram("stage_seconds", "Time in one stage of a request.", "service", "stage")
FAULTS = _counter("faults_total", "Errors that the code has no answer for. Each is logged with its place.")

QUEUED = _gauge("queue_length", "Places taken in a bounded queue.", "service", "queue")
QUEUE_LIMIT = _gauge("queue_limit", "Places in a bounded queue.", "service", "queue")
REFUSALS = _counter("refusals_total", "Requests refused because a queue was full.", "service", "queue")

READY = _gauge("ready", "1 if the service answers and has caught up.", "service")
POSITION = _gauge("projection_position", "The last event that a projection has folded.", "service")
LAG = _gauge("projection_lag_events", "Events that a projection has yet to fold.", "service")
PARTITIONS = _gauge("partitions_held", "Partitions that this replica writes.", "service")
SPACES_DUE = _gauge("spaces_with_work_due", "Spaces with an event that a reactor has yet to answer.", "service")
FOLDED = _counter("events_folded_total", "Events folded into a projection.", "service")
REACTIONS = _counter("reactions_total", "Steps of a reactor.", "service", "reactor", "outcome")
REACTION_SECONDS = _histogram("reaction_seconds", "Time that a reactor's step takes.", "service", "reactor")

DECISIONS = _counter("gate_decisions_total", "Ambient recalls, by why the gate spoke or did not.", "route", "reason")
CARDS = _counter("gate_cards_total", "Cards that the gate admitted.", "slot")
OFFERS = _counter("gate_offers_total", "Automatic writes, by the gate's first decision.", "decision")
OMISSIONS = _counter("omissions_total", "Steps of memory that a chat or a recall went without.", "step", "cause")
WAITING_WRITES = _gauge("chat_writes_waiting", "Records of chats that the gateway holds until they are written.")

PROVIDER_CALLS = _counter("provider_calls_total", "Calls to chat providers and to the LLM.", "upstream", "outcome")
PROVIDER_SECONDS = _histogram("provider_seconds", "Time until a provider's reply begins.", "upstream")
PROVIDER_TOKENS = _counter(
    "provider_tokens_total", "As providers count them; `prompt` is all input.", "upstream", "kind"
)
KEYS_RESTED = _counter("provider_keys_rested_total", "Times that a key was put to rest after a failure.", "upstream")
CACHE_LOOKUPS = _counter("cache_lookups_total", "Lookups in a cache: `hit` or `miss`.", "cache", "result")

FEEDBACK = _counter("field_feedback_total", "Hits named in feedback: `used`, `hinted` or `wrong`.", "verdict")
MASS = _histogram("field_mass", "Mass of each body after a step.", bounds=(1.1, 1.5, 2, 3, 5, 10, 20, 30, 40, 50))
DISPLACEMENT = _histogram(
    "field_displacement",
    "Of each body after a step: the sum of its shares of the way to queries and neighbours.",
    bounds=(0.001, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1),
)

MEMORY = _gauge("process_resident_bytes", "Resident memory.", "process")
OPEN_FILES = _gauge("process_open_files", "Open files and sockets.", "process")
CPU_SECONDS = _counter("process_cpu_seconds_total", "Processor time.", "process")
STARTED = _gauge("process_start_time_seconds", "When the process started, in seconds since the epoch.", "process")


def looked_up(cache: str, *, hit: bool) -> None:
    CACHE_LOOKUPS.labels(cache, "hit" if hit else "miss").inc()
