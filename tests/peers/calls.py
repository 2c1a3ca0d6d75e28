"""Makes the gRPC calls in a JSON file, and prints a JSON list of their outcomes.

A call has `path`, `request` in hex, and `metadata`, whose `-bin` values are in hex. The arguments
are the address, the file and, for TLS, a file with the certificate to trust.
"""

import json
import sys
from pathlib import Path
from typing import Any

import grpc


def outcome(channel: grpc.Channel, call: dict[str, Any]) -> dict[str, str]:
    metadata = [
        (key, bytes.fromhex(value) if key.endswith("-bin") else value)
        for key, value in call["metadata"]
    ]
    try:
        response = channel.unary_unary(call["path"])(bytes.fromhex(call["request"]), 60, metadata)
    except grpc.RpcError as error:
        exception = dict(error.trailing_metadata() or ()).get("hadoop-exception", "")
        return {"code": error.code().name, "exception": exception, "message": error.details()}
    return {"code": "OK", "response": response.hex()}


def main() -> None:
    address, file, *certificate = sys.argv[1:]
    if certificate:
        trust = grpc.ssl_channel_credentials(Path(certificate[0]).read_bytes())
        channel = grpc.secure_channel(address, trust)
    else:
        channel = grpc.insecure_channel(address)
    print(json.dumps([outcome(channel, call) for call in json.loads(Path(file).read_text())]))


if __name__ == "__main__":
    main()
