"""The API reference page, generated from the OpenAPI description. It needs no script and no other host.

spectree's pages stay blank under our Content-Security-Policy: they load scripts from a CDN or, with its `offline`
extra, inline them.
"""

import json
import re
from typing import Any

from flask import Blueprint, Response
from markupsafe import Markup, escape

from revtrail.api.openapi import PREFIX, describe_api
from revtrail.web.templating import render_page

blueprint = Blueprint("api_docs", __name__)


@blueprint.get(f"{PREFIX}/")
@blueprint.get(f"{PREFIX}/docs")
def show_api_docs() -> Response:
    description = describe_api()
    operations = [
        (method.upper(), path, operation)
        for path, methods in description["paths"].items()
        for method, operation in methods.items()
    ]
    schemas = description["components"]["schemas"]
    schema_names = _find_referenced_schemas(description["paths"], schemas, set())
    return render_page(
        "api_docs.html",
        operations=operations,
        schemas={name: schemas[name] for name in sorted(schema_names)},
        format_type=_format_type,
        format_description=_format_description,
    )


def _find_referenced_schemas(node: Any, schemas: dict[str, Any], visited: set[str]) -> set[str]:
    """Return the names of the schemas that `node` references transitively. The others only group query parameters."""
    for name in set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(node))) - visited:
        visited.add(name)
        _find_referenced_schemas(schemas[name], schemas, visited)
    return visited


def _format_type(schema: dict[str, Any]) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#{0}">{0}</a>').format(schema["$ref"].rpartition("/")[2])
    if "anyOf" in schema:
        return Markup(" or ").join(map(_format_type, schema["anyOf"]))
    if "enum" in schema:
        return Markup(" | ").join(Markup("<code>{}</code>").format(value) for value in schema["enum"])
    if "items" in schema:
        return Markup("list of {}").format(_format_type(schema["items"]))
    return escape(schema.get("type", "any"))


def _format_description(text: str) -> Markup:
    """Convert the backtick spans in `text` to `<code>` elements."""
    parts = text.split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )
