"""The ASGI application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version

from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from longline.runtime.servers import Servers
from longline.web import monitoring, websub_routes
from longline.web.console.rendering import refusal_page
from longline.web.console.routers import CONSOLE_ROUTERS
from longline.web.limits import DESCRIPTION, THREADS
from longline.web.refusals import Refusal
from longline.web.safe_responses import json_refusal, plain_refusal
from longline.web.served_corpus import ServedCorpus
from longline.web.v1.routers import API_ROUTERS
from longline.web.v1.routing import PREFIX

_ROUTERS = (monitoring.router, *API_ROUTERS, *CONSOLE_ROUTERS, websub_routes.router)


def create_application(servers: Servers) -> FastAPI:
    application = FastAPI(
        title="Longline",
        version=version("longline"),
        description=DESCRIPTION,
        openapi_url=None,  # it has a route of its own, which needs a token
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _no_such_route},
        lifespan=_lifespan,
    )
    application.state.corpus = ServedCorpus(servers)
    for router in _ROUTERS:
        application.include_router(router)
    return application


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    current_default_thread_limiter().total_tokens = THREADS
    threading.Thread(target=import_module, args=["longline.content.markdown.page_markdown"], daemon=True).start()
    yield


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 405:
        refusal = Refusal(
            405, f"this route does not take {request.method}", headers={"Allow": _methods_of(request.scope["path"])}
        )
    else:
        refusal = Refusal(error.status_code, "there is no such route")
    if request.url.path.startswith(PREFIX):
        return json_refusal(refusal)
    return (
        refusal_page(request, refusal) if "text/html" in request.headers.get("Accept", "") else plain_refusal(refusal)
    )


def _methods_of(path: str) -> str:
    """Starlette names only those of the first route that matches."""
    routes = [route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)]
    pattern = next((route.path for route in routes if route.path_regex.match(path)), None)
    return ", ".join(sorted({method for route in routes if route.path == pattern for method in route.methods or ()}))
