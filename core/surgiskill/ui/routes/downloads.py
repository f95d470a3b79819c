"""The files behind the pages' download buttons."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from surgiskill.errors import InputError
from surgiskill.study.people import RESEARCHER, TRAINEE
from surgiskill.ui.downloads import OFFERED
from surgiskill.ui.routes.replies import PRIVATE, person_of


def download(request: Request) -> Response:
    person = person_of(request, RESEARCHER, TRAINEE)
    offer = OFFERED.get(request.path_params["key"])
    if offer is None or offer.person_id != person.id:
        raise HTTPException(404, "This download has ended. Open its page again.")
    try:
        content = offer.make()
    except InputError as error:
        raise HTTPException(409, str(error)) from error
    headers = PRIVATE | {"content-disposition": f'attachment; filename="{offer.name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
