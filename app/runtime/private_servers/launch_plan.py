"""What a command tells the supervisor that it starts."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from longline.runtime.private_servers.identity import Identity

READY = "ready"


@dataclass(frozen=True)
class LaunchPlan:
    postgres: str
    redis: str
    sockets: str
    identity: Identity

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"identity": Identity(**fields["identity"])})
