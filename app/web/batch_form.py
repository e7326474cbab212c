"""What may be asked of a batch or of one page over HTTP, and what is the operator's alone."""

import ipaddress
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from pydantic import Field, WithJsonSchema, create_model, model_validator

from longline.core.batch import SCOPES
from longline.core.errors import UsageError
from longline.core.events import Webhook
from longline.core.settings.batch_settings import given_settings
from longline.core.settings.host_access import FROM_ENVIRONMENT
from longline.core.settings.model import Settings
from longline.core.urls.resolve import host_of, is_ip_literal
from longline.net.address_guard import permitted
from longline.net.http_options import check_fields
from longline.pipeline.frontier.batch_order import checked_options
from longline.pipeline.policies.freshness.recrawl_rule import parse_rule
from longline.runtime.events.receivers import given_receivers
from longline.web.parameters import Age, Body, Text, passing
from longline.web.refusals import Refusal

# By name, so that a setting which batches gain later is not offered unseen.
OFFERED_SETTINGS = (
    *("delay", "contact", "user_agent", "host_headers", "fetch_deadline", "max_redirects", "max_tries"),
    *("max_page_bytes", "max_url_length", "max_links", "extractor", "hosts", "parse_deadline"),
    *("near_duplicates", "near_duplicate_threshold", "detect_mirrors", "detect_traps", "strategy", "topic_detour"),
    *("render", "render_hosts", "render_deadline", "render_patience", "render_max_requests"),
    *("sitemaps", "feeds", "feed_shortest", "feed_longest", "recrawl_shortest", "recrawl_typical", "recrawl_longest"),
    *("webhook_secret", "archive", "max_requisites", "max_requisite_bytes"),
)
OPERATORS_OWN = "it cannot be given over HTTP, but only on the command line or in Python"

_LARGEST = 2**31 - 1
_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}


def refuse_variables(headers: Mapping[str, str]) -> None:
    if any(value.lstrip().startswith(FROM_ENVIRONMENT) for value in headers.values()):
        raise UsageError("no environment variable can be named over HTTP")


def _setting(key: str) -> Any:
    def check(value: Any) -> None:
        checked = given_settings({key: value}, "the request")[key]
        if isinstance(checked, bool) and not isinstance(value, bool | str):
            raise UsageError("it must be true or false")
        for fields in checked.values() if key == "host_headers" and isinstance(checked, dict) else ():
            check_fields(fields)
            refuse_variables(fields)

    own = {"type": "object"} if key == "hosts" else msgspec.json.schema(_TYPES[key])
    return Annotated[Any, passing(check), WithJsonSchema({"anyOf": [own, {"type": "string"}]})] | None


class _Offered(Body):
    @model_validator(mode="before")
    @classmethod
    def _without_the_operators_own(cls, given: Any) -> Any:
        if isinstance(given, dict) and (own := sorted(given.keys() & _TYPES.keys() - cls.model_fields.keys())):
            raise Refusal.of_fields(dict.fromkeys(own, OPERATORS_OWN))
        return given

    def given(self, *but: str) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude=set(but))


_fields: dict[str, Any] = {key: (_setting(key), None) for key in OFFERED_SETTINGS}
PageSettings: Any = create_model("PageSettings", __base__=_Offered, **_fields)


def _check_name(name: str) -> None:
    checked_options(name, {})
    if name in (".", ".."):
        raise UsageError("a name of dots alone cannot stand in a URL")


def _option(name: str) -> Any:
    return passing(lambda value: checked_options(None, {name: value}))


Count = Annotated[int, Field(ge=1, le=_LARGEST)]
Hook = Annotated[Text, passing(partial(given_receivers, on_change=None, trusted=False))]
ChangeHook = Annotated[Text, passing(partial(given_receivers, None, trusted=False))]


class BatchForm(PageSettings):  # type: ignore[misc]
    """The options of `Crawler.enqueue`."""

    name: Annotated[str, Field(min_length=1, max_length=200), passing(_check_name)] | None = None
    scope: Literal[SCOPES] | None = None  # type: ignore[valid-type]
    include: Annotated[list[Text], Field(max_length=100), _option("include")] | None = None
    exclude: Annotated[list[Text], Field(max_length=100), _option("exclude")] | None = None
    max_pages: Count | None = None
    max_pages_per_host: Count | None = None
    max_depth: Annotated[int, Field(ge=0, le=_LARGEST)] | None = None
    priority: Annotated[int, Field(ge=-_LARGEST, le=_LARGEST)] | None = None
    topic: Annotated[Text, _option("topic")] | None = None
    recrawl: Annotated[Any, passing(parse_rule), Field(examples=["never", "6h", "0 6 * * * Europe/Berlin"])] | None = (
        None
    )
    max_age: Age | None = None
    on_done: Hook | None = None
    on_change: ChangeHook | None = None
    new: Annotated[bool, Field(description="Refuse to resume a batch that exists.")] = False


def require_reachable_hooks(form: BatchForm, settings: Settings) -> None:
    """A name is judged at each delivery. An address can be judged now."""
    networks = [ipaddress.ip_network(network, strict=False) for network in settings.allow_networks]
    for field in ("on_done", "on_change"):
        for hook in given_receivers(getattr(form, field), None, trusted=False).values():
            host = host_of(hook.url) if isinstance(hook, Webhook) else ""
            if is_ip_literal(host) and not permitted(host.strip("[]"), networks):
                raise Refusal.of_fields({field: "its address is not public, and allow_networks does not cover it"})
