"""Makes each call of yarn-api-client on the ResourceManager whose URL is the argument.

It prints a JSON object with, for each call, the keys of its answer or the cause of its failure.
The cluster has one node that runs AMs, the queues `first` and `second`, and a reservable `plan`.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from yarn_api_client import ResourceManager
from yarn_api_client.errors import APIError

PATIENCE_S = 90
HOUR_MS = 3_600_000

outcomes: dict[str, dict[str, Any]] = {}


def note(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Makes a call, and notes what came of it."""
    try:
        answer = call(*args, **kwargs)
    except (APIError, ValueError, TypeError) as error:
        outcomes[call.__name__] = {"failure": str(error)[:300]}
        return None
    data = getattr(answer, "data", answer)
    outcomes[call.__name__] = {"keys": sorted(data) if isinstance(data, dict) else data}
    return data


def wait_for(what: str, probe: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_S
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what}: {outcomes}")
        time.sleep(0.1)
    return found


def cluster(rm: ResourceManager) -> None:
    note(rm.cluster_information)
    note(rm.cluster_metrics)
    note(rm.cluster_scheduler)
    queue = note(rm.cluster_scheduler_queue, "first")
    partition = note(rm.cluster_queue_partition, queue, "")
    note(rm.cluster_scheduler_queue_availability, partition, 50)
    node = note(rm.cluster_nodes, ["RUNNING"])["nodes"]["node"][0]["id"]
    note(rm.cluster_node, node)
    size = {"resource": {"memory": 8192, "vCores": 8}, "overCommitTimeout": -1}
    note(rm.cluster_node_update_resource, node, size)
    note(rm.scheduler_activities, node_id="absent", group_by="diagnostic")


def application(rm: ResourceManager) -> None:
    app = note(rm.cluster_new_application)["application-id"]
    submission = {
        "application-id": app,
        "application-name": "client",
        "application-type": "YARN",
        "queue": "first",
        "resource": {"memory": 1024, "vCores": 1},
        "am-container-spec": {"commands": {"command": "sleep 600"}},
    }
    note(rm.cluster_submit_application, submission)

    def launched() -> list[dict[str, Any]]:
        attempts = note(rm.cluster_application_attempts, app)["appAttempts"].get("appAttempt", [])
        return [attempt for attempt in attempts if attempt["appAttemptState"] == "LAUNCHED"]

    attempt = wait_for("the AM's launch", launched)[0]
    attempt, container = attempt["appAttemptId"], attempt["containerId"]
    note(rm.cluster_applications, states=["ACCEPTED"], queue="first", de_selects=["timeouts"])
    note(rm.cluster_application_statistics, ["ACCEPTED"], ["YARN"])
    note(rm.cluster_application, app)
    note(rm.cluster_application_state, app)
    note(rm.cluster_application_attempt_info, app, attempt)
    note(rm.cluster_application_attempt_containers, app, attempt)
    note(rm.cluster_application_attempt_container_info, app, attempt, container)
    note(rm.cluster_container_signal, container, "OUTPUT_THREAD_DUMP")
    note(rm.application_activities, app, max_time=1, actions=["get"])
    note(rm.cluster_change_application_queue, app, "second")
    note(rm.cluster_get_application_queue, app)
    note(rm.cluster_change_application_priority, app, 3)
    note(rm.cluster_get_application_priority, app)
    note(rm.cluster_update_application_timeout, app, "LIFETIME", "2099-01-01T00:00:00.000+0000")
    note(rm.cluster_application_timeout, app, "LIFETIME")
    note(rm.cluster_application_timeouts, app)
    note(rm.cluster_application_kill, app)


def reservations(rm: ResourceManager) -> None:
    reservation = note(rm.cluster_new_reservation)["reservation-id"]
    arrival_ms = int(time.time() * 1000) + HOUR_MS
    request = {
        "duration": 60_000,
        "num-containers": 1,
        "min-concurrency": 1,
        "capability": {"memory": 1024, "vCores": 1},
    }
    definition = {
        "arrival": arrival_ms,
        "deadline": arrival_ms + HOUR_MS,
        "reservation-name": "client",
        "reservation-requests": {
            "reservation-request-interpreter": 0,
            "reservation-request": [request],
        },
    }
    booking = {"reservation-id": reservation, "reservation-definition": definition}

    def booked() -> bool:
        return note(rm.cluster_submit_reservation, {"queue": "root.plan", **booking}) is not None

    # Stock's plan learns of the cluster's size on a timer.
    wait_for("a reservation", booked)
    note(rm.cluster_update_reservation, booking)
    note(rm.cluster_reservations, queue="root.plan", include_resource_allocations="true")
    note(rm.cluster_delete_reservation, reservation)


def administration(rm: ResourceManager) -> None:
    note(rm.cluster_scheduler_conf_mutation)
    limit = {"key": "yarn.scheduler.capacity.maximum-applications", "value": "500"}
    note(rm.cluster_modify_scheduler_conf_mutation, {"global-updates": {"entry": [limit]}})
    note(rm.cluster_new_delegation_token, "yarn")
    note(rm.cluster_renew_delegation_token, "token")
    note(rm.cluster_cancel_delegation_token, "token")


def main() -> None:
    rm = ResourceManager([sys.argv[1]], timeout=PATIENCE_S)
    for part in (cluster, application, reservations, administration):
        part(rm)
    json.dump(outcomes, sys.stdout)


if __name__ == "__main__":
    main()
