"""The page at `/`. It is three static files, and uses the API as any client does."""

from importlib.resources import files

from fastapi import APIRouter, Response

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-cache"}


def page_routes() -> APIRouter:
    router = APIRouter()
    _add_file(router, "/", "index.html", "text/html")
    _add_file(router, "/page.css", "page.css", "text/css")
    _add_file(router, "/page.js", "page.js", "text/javascript")
    return router


def _add_file(router: APIRouter, path: str, name: str, media_type: str) -> None:
    content = files(__package__).joinpath(name).read_bytes()

    @router.api_route(path, methods=["GET", "HEAD"])
    async def serve_file() -> Response:
        return Response(content, media_type=media_type, headers=_HEADERS)
