"""Every metric. A label's value is a word of our own, or the name that the operator gave an upstream.

No label is called `job` or `instance`, which are Prometheus's own.
"""

from orbitwell_common.telemetry.instruments import Counter, Gauge, Histogram

HTTP_REQUESTS = Counter("http_requests_total", "HTTP requests, by the route's template.", "route", "status")
HTTP_SECONDS = Histogram("http_request_seconds", "Time until a reply begins.", "route")
REQUESTS = Counter("requests_total", "Commands and queries answered over the bus.", "service", "request", "outcome")
REQUEST_SECONDS = Histogram("request_seconds", "Time that a service takes to answer.", "service", "request")
STAGE_SECONDS = Histogram("stage_seconds", "Time in one stage of a request.", "service", "stage")
FAULTS = Counter("faults_total", "Errors that the code has no answer for. Each is logged with its place.")
FAULTS.expect()

QUEUED = Gauge("queue_length", "Places taken in a bounded queue.", "service", "queue")
QUEUE_LIMIT = Gauge("queue_limit", "Places in a bounded queue.", "service", "queue")
REFUSALS = Counter("refusals_total", "Requests refused because a queue was full.", "service", "queue")

READY = Gauge("ready", "1 if the service answers and has caught up.", "service")
POSITION = Gauge("projection_position", "The last event that a projection has folded.", "service")
LAG = Gauge("projection_lag_events", "Events that a projection has yet to fold.", "service")
PARTITIONS = Gauge("partitions_held", "Partitions that this replica writes.", "service")
SPACES_DUE = Gauge("spaces_with_work_due", "Spaces with an event that a reactor has yet to answer.", "service")
FOLDED = Counter("events_folded_total", "Events folded into a projection.", "service")
REACTIONS = Counter("reactions_total", "Steps of a reactor.", "service", "reactor", "outcome")
REACTION_SECONDS = Histogram("reaction_seconds", "Time that a reactor's step takes.", "service", "reactor")

DECISIONS = Counter("gate_decisions_total", "Ambient recalls, by why the gate spoke or did not.", "route", "reason")
CARDS = Counter("gate_cards_total", "Cards that the gate admitted.", "slot")
OFFERS = Counter("gate_offers_total", "Automatic writes, by the gate's first decision.", "decision")
OMISSIONS = Counter("omissions_total", "Steps of memory that a chat or a recall went without.", "step", "cause")
WAITING_WRITES = Gauge("chat_writes_waiting", "Records of chats that the gateway holds until they are written.")

PROVIDER_CALLS = Counter("provider_calls_total", "Calls to chat providers and to the LLM.", "upstream", "outcome")
PROVIDER_SECONDS = Histogram("provider_seconds", "Time until a provider's reply begins.", "upstream")
PROVIDER_TOKENS = Counter(
    "provider_tokens_total", "As providers count them; `prompt` is all input.", "upstream", "kind"
)
KEYS_RESTED = Counter("provider_keys_rested_total", "Times that a key was put to rest after a failure.", "upstream")
CACHE_LOOKUPS = Counter("cache_lookups_total", "Lookups in a cache: `hit` or `miss`.", "cache", "result")

FEEDBACK = Counter("field_feedback_total", "Hits named in feedback: `used`, `hinted` or `wrong`.", "verdict")
MASS = Histogram("field_mass", "Mass of each body after a step.", bounds=(1.1, 1.5, 2, 3, 5, 10, 20, 30, 40, 50))
DISPLACEMENT = Histogram(
    "field_displacement",
    "Of each body after a step: the sum of its shares of the way to queries and neighbours.",
    bounds=(0.001, 0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1),
)

MEMORY = Gauge("process_resident_bytes", "Resident memory.", "process")
OPEN_FILES = Gauge("process_open_files", "Open files and sockets.", "process")
CPU_SECONDS = Counter("process_cpu_seconds_total", "Processor time.", "process")
STARTED = Gauge("process_start_time_seconds", "When the process started, in seconds since the epoch.", "process")


def looked_up(cache: str, *, hit: bool) -> None:
    CACHE_LOOKUPS.add(cache, "hit" if hit else "miss")
