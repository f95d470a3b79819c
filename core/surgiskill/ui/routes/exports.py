"""The zips that the export job has written."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from surgiskill.study import audit
from surgiskill.study.exchange.exporting import list_exports
from surgiskill.study.people import RESEARCHER
from surgiskill.ui.routes.replies import PRIVATE, person_of
from surgiskill.ui.served import current_study


def download(request: Request) -> Response:
    """Streamed from disk."""
    person_of(request, RESEARCHER)
    if (path := list_exports(current_study()).get(request.path_params["name"])) is None:
        raise HTTPException(404)
    audit.record(current_study(), audit.EXPORT, f"download of {path.name}")
    return FileResponse(path, media_type="application/zip", headers=PRIVATE, filename=path.name)
