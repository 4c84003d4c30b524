"""Puts the routes, the access rules and the error handlers together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from dropstudy.api import (
    access,
    charts,
    dashboard,
    datasets,
    inputs,
    models,
    problems,
    search,
    status,
    studies,
    summary,
)
from dropstudy.service import Service

ROUTERS = [
    search.router,
    models.router,
    studies.router,
    datasets.router,
    status.router,
    summary.router,
    charts.router,
    dashboard.router,
]
"""A router with a fixed path under /studies, such as /studies/plan, goes before `studies.router`."""


def create_app(service: Service) -> FastAPI:
    app = FastAPIOffline(  # FastAPI's own page runs a script from another host, where users type their token.
        title="dropstudy",
        summary="Find which noise, and how much of it, to train a network with.",
        version=version("dropstudy"),
        redoc_url=None,
        static_url="/static/docs",
    )
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router, responses=problems.RESPONSES, dependencies=access.declared(service.settings))
    problems.install(app)
    app.add_middleware(access.Guard, token=service.settings.token)
    app.openapi()["components"]["schemas"].update(inputs.definition_schemas())
    return app
