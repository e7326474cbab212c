"""Posts an event, signed as Standard Webhooks says."""

import base64
import hmac
import ipaddress
import time
from pathlib import Path
from typing import Any

import msgspec

from longline.core.errors import LonglineError
from longline.core.events import Webhook, signing_key
from longline.core.settings.model import Settings, product
from longline.net.address_guard import permitted
from longline.net.client import Client
from longline.net.http_options import HttpOptions
from longline.net.resolver import Resolver

_ANSWER_BYTES = 4096


def post_event(hook: Webhook, event: dict[str, Any], settings: Settings, deadline: float) -> None:
    """Raises unless the answer is a 2xx. It follows no redirect."""
    body, now = msgspec.json.encode(event), str(int(time.time()))
    digest = hmac.digest(signing_key(hook.secret), f"{event['id']}.{now}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": event["id"],
        "webhook-timestamp": now,
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }
    options = HttpOptions(product(), deadline, ca_file=settings.ca_file, proxy=settings.proxy)
    networks = [ipaddress.ip_network(network, strict=False) for network in settings.allow_networks]
    resolver = Resolver(settings.dns_servers, 0, Path(settings.hosts_file))
    with Client(options, resolver, lambda _, address: hook.trusted or permitted(address, networks)) as client:
        status = client.send("POST", hook.url, headers, body, _ANSWER_BYTES).status
    if not 200 <= status < 300:
        raise LonglineError(f"it answered HTTP {status}")
