"""Runs a shell command in some YARN containers, as their client and their AM, with no JVM.

    pip install grpcio grpcio-reflection
    python3 grpc_job.py localhost:8034 --containers 3 'echo hello'

The messages come from the server's reflection service, so nothing is generated beforehand.
"""

import argparse
import getpass
import sys
import time
from collections.abc import Sequence
from typing import Any

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

Metadata = Sequence[tuple[str, str | bytes]]
POLL_SECONDS = 0.2
CALL_SECONDS = 60


class Service:
    """One of YARN's services, called by one caller."""

    def __init__(self, channel: grpc.Channel, name: str, metadata: Metadata) -> None:
        pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        self.descriptor = pool.FindServiceByName(f"hadoop.yarn.{name}ProtocolService")
        self.channel = channel
        self.metadata = metadata

    def call(self, method: str, more_metadata: Metadata = (), /, **fields: Any) -> Any:
        """Calls `method` with a request of these fields. A dict stands for a message."""
        types = self.descriptor.methods_by_name[method]
        request = GetMessageClass(types.input_type)(**fields)
        send = self.channel.unary_unary(f"/{self.descriptor.full_name}/{method}")
        metadata = [*self.metadata, *more_metadata]
        response = send(request.SerializeToString(), CALL_SECONDS, metadata)
        return GetMessageClass(types.output_type).FromString(response)


def as_dict(token: Any) -> dict[str, Any]:
    """A message's fields, for a request of another service."""
    return {field.name: value for field, value in token.ListFields()}


def submit(client: Service, queue: str) -> Any:
    """Submits an application whose AM is this process, and returns its first usable report."""
    new = client.call("getNewApplication").application_id
    context = {
        "application_id": new,
        "application_name": "grpc_job.py",
        "applicationType": "PYTHON",
        "queue": queue,
        "unmanaged_am": True,
        "am_container_spec": {},
    }
    client.call("submitApplication", application_submission_context=context)
    while True:
        report = client.call("getApplicationReport", application_id=new).application_report
        if report.HasField("am_rm_token"):
            return report
        if report.finishTime:
            sys.exit(f"the application was refused: {report.diagnostics}")
        time.sleep(POLL_SECONDS)


def run(master: Service, nodes: Service, command: str, count: int, memory_mb: int) -> list[int]:
    """Asks for containers, starts the command in each, and returns their exit statuses."""
    size = {"memory": memory_mb, "virtual_cores": 1}
    ask = {"priority": {"priority": 1}, "resource_name": "*", "capability": size}
    asks = [{**ask, "num_containers": count}]
    launch = {"command": [f"({command}) 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"]}
    nm_tokens: dict[tuple[str, int], bytes] = {}
    statuses: list[int] = []
    response_id = 0
    while len(statuses) < count:
        progress = len(statuses) / count
        reply = master.call("allocate", response_id=response_id, ask=asks, progress=progress)
        # An ask stands until it is met, and a node's token comes only once.
        response_id, asks = reply.response_id, []
        for entry in reply.nm_tokens:
            nm_tokens[entry.nodeId.host, entry.nodeId.port] = entry.token.SerializeToString()
        for container in reply.allocated_containers:
            node = (container.nodeId.host, container.nodeId.port)
            token = as_dict(container.container_token)
            started = nodes.call(
                "startContainers",
                [("hadoop-nm-token-bin", nm_tokens[node])],
                start_container_request=[
                    {"container_launch_context": launch, "container_token": token}
                ],
            )
            for failure in started.failed_requests:
                raise RuntimeError(f"{node} refused a container: {failure.exception.message}")
            print(f"container {container.id.id} runs on {node[0]}:{node[1]}")
        statuses += [ended.exit_status for ended in reply.completed_container_statuses]
        time.sleep(POLL_SECONDS)
    return statuses


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs a command in YARN containers.")
    parser.add_argument("address", help="the value of ryarn.grpc.address")
    parser.add_argument("command")
    parser.add_argument("--containers", type=int, default=1)
    parser.add_argument("--memory-mb", type=int, default=1024)
    parser.add_argument("--queue", default="default")
    parser.add_argument("--user", help="by default, whoever runs this")
    args = parser.parse_args()

    channel = grpc.insecure_channel(args.address)
    client = Service(
        channel, "ApplicationClient", [("hadoop-user", args.user or getpass.getuser())]
    )
    report = submit(client, args.queue)
    print(f"application_{report.applicationId.cluster_timestamp}_{report.applicationId.id:04}")

    as_master = [("hadoop-token-bin", report.am_rm_token.SerializeToString())]
    master = Service(channel, "ApplicationMaster", as_master)
    nodes = Service(channel, "ContainerManagement", as_master)
    master.call("registerApplicationMaster", host="", rpc_port=-1)
    is_success = False
    try:
        statuses = run(master, nodes, args.command, args.containers, args.memory_mb)
        print(f"exit statuses: {statuses}")
        is_success = not any(statuses)
    finally:
        status = "APP_SUCCEEDED" if is_success else "APP_FAILED"
        master.call("finishApplicationMaster", final_application_status=status)
    return 0 if is_success else 1


if __name__ == "__main__":
    sys.exit(main())
