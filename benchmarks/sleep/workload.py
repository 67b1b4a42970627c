"""Made-up statements that fill a store for timing. They say nothing of how well sleep reads."""

from typing import NamedTuple


class Attribute(NamedTuple):
    """Something that each service has a value of."""

    values: tuple[str, ...]
    wordings: tuple[str, str, str]


ATTRIBUTES = [
    Attribute(
        values=tuple(str(seconds) for seconds in range(5, 120, 5)),
        wordings=(
            "The {service} request timeout is {value} seconds.",
            "The request timeout for {service} is set to {value} seconds.",
            "Requests to {service} get {value} seconds before the timeout.",
        ),
    ),
    Attribute(
        values=tuple(str(port) for port in range(8000, 8100)),
        wordings=(
            "The {service} service listens on port {value}.",
            "Reminder: {service} service runs on port {value}.",
            "Reach {service} through port {value}.",
        ),
    ),
    Attribute(
        values=("PostgreSQL", "MySQL", "Spanner", "DynamoDB", "MongoDB", "SQLite"),
        wordings=(
            "The {service} database is {value}.",
            "The database for {service} is currently {value}.",
            "{value} holds the records of {service}, as its database.",
        ),
    ),
    Attribute(
        values=("Platform", "Growth", "Payments", "Core", "Mobile", "Data"),
        wordings=(
            "The {service} service is owned by {value}.",
            "Note: {service} service is now owned by {value}.",
            "Ask {value}, who look after {service} as its owners.",
        ),
    ),
    Attribute(
        values=("Kafka", "RabbitMQ", "SQS", "NATS", "Pulsar"),
        wordings=(
            "The {service} service uses {value} for its queue.",
            "FYI, the {service} service now uses {value} for the queue.",
            "Queue messages of {service} travel over {value}.",
        ),
    ),
]
NOISE = (
    "Reran the flaky {service} test, attempt {number}.",
    "Looked at the {service} logs for request {number} and found nothing.",
    "Bumped a lint dependency in {service}, change {number}.",
    "Coffee break before meeting {number}.",
)
