"""What queries and bodies are made of. Each value passes the Python API's own check, so that an error has a field."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from longline.content.seeds.seed_arguments import given_host, given_url
from longline.core.durations import seconds_of
from longline.core.moments import moment_of
from longline.core.settings.model import LONGEST_URL
from longline.pipeline.frontier.host_controls import given_pattern
from longline.query.document_filters import Filters
from longline.query.filter_options import given_filters
from longline.query.paging import id_of
from longline.query.url_list import STATES, given_reasons, given_states
from longline.web.limits import MOST_ITEMS
from longline.web.refusals import blaming


def passing(check: Callable[[Any], object]) -> AfterValidator:
    """The value stays as it came."""

    def validate(value: Any) -> Any:
        check(value)
        return value

    return AfterValidator(validate)


def _check_text(text: str) -> None:
    if len(text) > LONGEST_URL:
        raise ValueError(f"it is longer than the limit of {LONGEST_URL:,} characters")
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("it holds a NUL, or something else that is not text")


def _filter(name: str) -> AfterValidator:
    options: Any = dict.fromkeys([name])
    return passing(lambda value: given_filters(options | {name: value}))


Text = Annotated[str, passing(_check_text)]
Url = Annotated[Text, passing(given_url), Field(examples=["https://example.org/"])]
Moment = Annotated[Text, passing(moment_of), Field(examples=["2026-03-01T12:00Z"])]
Age = Annotated[Any, passing(lambda age: seconds_of(age, "age")), Field(description="Seconds, or such as 12h or 7d.")]
HostName = Annotated[Text, AfterValidator(given_host), Field(examples=["example.org"])]
Pattern = Annotated[Text, AfterValidator(given_pattern), Field(examples=["example.org"])]
Limit = Annotated[int, Field(ge=1, le=MOST_ITEMS)]
IdCursor = Annotated[Text, passing(id_of)]
Hosts = Annotated[list[Text], Field(max_length=100), _filter("host")]
Languages = Annotated[list[Text], Field(max_length=100), _filter("language")]
BatchNames = Annotated[list[Text], Field(max_length=100)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Parameters(BaseModel):
    """Of a query or a form, where an empty value means none."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, given: dict[str, Any]) -> dict[str, Any]:
        kept = {name: list(filter(None, one)) if isinstance(one, list) else one for name, one in given.items()}
        return {name: value for name, value in kept.items() if value not in ("", [])}


class DocumentFilters(Parameters):
    batch: BatchNames = []
    host: Hosts = []
    language: Languages = []
    fetched_from: Annotated[Text, _filter("fetched_from")] | None = None
    fetched_until: Annotated[Text, _filter("fetched_until")] | None = None
    published_from: Annotated[Text, _filter("published_from")] | None = None
    published_until: Annotated[Text, _filter("published_until")] | None = None
    duplicates: Annotated[bool, Field(description="Add the duplicates, with duplicate_of.")] = False

    @property
    def filters(self) -> Filters:
        options: Any = self.model_dump(
            exclude_defaults=True, include=DocumentFilters.model_fields.keys() - {"batch", "duplicates"}
        )
        with blaming("fetched_from" if self.fetched_from and self.fetched_until else "published_from"):
            return given_filters(options)


class UrlFilters(Parameters):
    batch: BatchNames = []
    host: Hosts = []
    state: Annotated[list[Text], passing(given_states), Field(description=", ".join(STATES))] = []
    reason: Annotated[list[Text], passing(given_reasons)] = []
    cursor: IdCursor | None = None
    limit: Limit = 100


class HostsQuery(Parameters):
    q: Annotated[Text, Field(description="A part of the name.")] = ""
    batch: BatchNames = []
    cursor: Text | None = None
    limit: Limit = 100


def field_names(given: list[str]) -> list[str] | None:
    """A + that was not escaped in a query has become a space."""
    return [f"+{names[1:]}" if names.startswith(" ") else names for names in given] or None
