"""The page's routes. Records reach the browser only through templates that escape them."""

from typing import get_args

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from matchwell.api.report.rendering import environment
from matchwell.api.reviewing import Action, Review
from matchwell.errors import InputError
from matchwell.web.guard import Guard

_OUT_OF_DATE = "That pair was out of date, perhaps answered in another tab. Nothing was recorded."


def labelling_app(review: Review, token: str, goal: int) -> Guard:
    """`goal` is the number of answers that fills the progress bar."""
    session, templates = review.session, environment("matchwell.web")
    constants = {
        "tables": [ids.table.name for ids in session.task.ids],
        "file": session.file.path.name,
        "verifying": review.verifying,
        "goal": goal,
    }
    page, question, progress = (
        templates.get_template(f"{name}.html") for name in ("label", "question", "progress")
    )
    shared_styles = templates.get_template("shared.css").render()

    def state(notice: str | None = None, status: int = 200) -> Response:
        view = review.view()
        body = {
            "ticket": view.ticket,
            "canAnswer": view.pair is not None,
            "canUndo": view.progress.last is not None,
            "learning": view.learning,
            "notice": notice or view.fault,
            "question": question.render(constants, view=view),
            "progress": progress.render(constants, view=view),
        }
        return JSONResponse(body, status)

    def act(ticket: str, action: Action) -> Response:
        try:
            return state() if review.act(ticket, action) else state(_OUT_OF_DATE, 409)
        except InputError as error:
            return state(f"That was not saved. {error}", 500)

    async def on_action(request: Request) -> Response:
        action, ticket = request.path_params["action"], request.query_params.get("ticket")
        if action not in get_args(Action) or ticket is None:
            return Response("Send yes, no, unsure or undo, with a ticket.", 400)
        return await run_in_threadpool(act, ticket, action)

    routes = [
        Route("/", lambda _: HTMLResponse(page.render(constants))),
        Route("/state", lambda _: state()),
        Route("/act/{action}", on_action, methods=["POST"]),
        Route("/shared.css", lambda _: Response(shared_styles, media_type="text/css")),
        Mount("/static", StaticFiles(packages=[("matchwell.web", "static")])),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token)
