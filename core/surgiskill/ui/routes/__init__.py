"""What the server answers beside the pages. The gate has signed the person in already."""

from starlette.routing import Route

from surgiskill.ui.routes import (
    annotate,
    clips,
    downloads,
    examples,
    exports,
    operations,
    rate,
    signin,
)

_MAX_BODY = 5_000_000
ROUTES = [
    Route("/signin", signin.open_link),
    Route("/signin", signin.post_link, methods=["POST"], max_body_size=1000),
    Route("/signout", signin.sign_out),
    Route("/api/downloads/{key}", downloads.download),
    Route("/api/exports/{name}", exports.download),
    Route("/api/videos/{id}", clips.video),
    Route("/api/recordings/{id:int}/frames", clips.recording_frames),
    Route("/api/clips/{id:int}/frames", clips.clip_frames),
    Route("/api/clips/{id:int}/relabel", clips.relabel, methods=["POST"], max_body_size=_MAX_BODY),
    Route("/api/operations/{id:int}", operations.timeline),
    Route("/api/operations/{id:int}", operations.decide, methods=["POST"], max_body_size=_MAX_BODY),
    Route("/api/examples/{key}/video", examples.video),
    Route("/api/examples/{key}/frames", examples.frames),
    Route("/api/sheets", annotate.save, methods=["POST"], max_body_size=10 * _MAX_BODY),
    Route("/api/sheets/{key}", annotate.content),
    Route("/api/sheets/{key}/labels", annotate.labels),
    Route("/api/sheets/{key}/video", annotate.video),
    Route("/api/sheets/{key}/frames", annotate.frames),
    Route("/api/sheets/{key}/pictures/{frame:int}", annotate.picture),
    Route("/api/sheets/{key}/followed", annotate.followed),
    Route("/api/sheets/{key}/proposed", annotate.proposed),
    Route("/api/rate", rate.queue),
    Route("/api/rate", rate.save, methods=["POST"], max_body_size=_MAX_BODY),
    Route("/api/rate/{key}/video", rate.video),
    Route("/api/rate/{key}/frames", rate.frames),
]
