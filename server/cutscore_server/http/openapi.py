"""The gateway's OpenAPI description."""

from typing import Any

from cutscore_api import __version__
from cutscore_api.errors import DETAILS
from cutscore_api.options import ANALYSES, Analysis, Option
from cutscore_formats.options import FILE_OPTIONS, FOR_OTHER_INPUTS
from cutscore_server.http.answers import FORMATS

Json = dict[str, Any]

_TYPES = {"bool": "boolean", "int": "integer", "float": "number"}
_TEXT = {"type": "string"}
_FILE = {"type": "string", "format": "binary"}
_FAILURES = {
    "400": "The data or an option cannot be used as given.",
    "401": "The token is absent or wrong.",
    "403": "The request came from another site's page.",
    "408": "The client stalled, or the call ran past its time.",
    "413": "The call is past one of the server's limits.",
    "503": "The server is busy or stopping. Try again after Retry-After seconds.",
}


def description() -> Json:
    paths = {f"/v1/{name}": {"post": _analysis(a)} for name, a in ANALYSES.items()}
    paths["/v1/columns"] = {"post": _columns()}
    states = {"200": {"description": "Serving."}, "503": {"description": "Starting or stopping."}}
    paths["/healthz"] = {"get": {"operationId": "health", "security": [], "responses": states}}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Cutscore", "version": __version__},
        "paths": paths,
        "security": [{"token": []}, {}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Result": _result(), "Error": _error()},
        },
    }


def _analysis(analysis: Analysis) -> Json:
    options = analysis.options.values()
    parameters = [_parameter(o.name, o.help, _schema(o)) for o in options if o.kind != "table"]
    parameters += [
        _parameter(
            "format",
            "The form of the answer. Default: csv with `table`, else json.",
            {**_TEXT, "enum": list(FORMATS)},
        ),
        _parameter("table", "The one table to return.", _TEXT),
        _parameter(
            "page_words",
            "Have the report and the notes call options what the page calls them.",
            {"type": "boolean"},
        ),
    ]
    files = {"data": _FILE} | {o.name: {**_FILE, "description": o.help} for o in options if o.table}
    content = {name: {"schema": _FILE} for name in FORMATS.values()} | _json("Result")
    return _operation(analysis.name, analysis.summary, parameters, files, content)


def _columns() -> Json:
    column = _object(
        {"name": _TEXT, "label": _TEXT, "values": _list(_TEXT), "levels": _list(_TEXT)}
    )
    found = _object({"columns": _list(column), "sheet": _TEXT, "sheets": _list(_TEXT)})
    content = {"application/json": {"schema": found}}
    return _operation("columns", "A file's columns and first rows.", [], {"data": _FILE}, content)


def _operation(name: str, summary: str, parameters: list[Json], files: Json, content: Json) -> Json:
    for option, words in FILE_OPTIONS.items():
        parameters.append(_parameter(option, f"{words} {FOR_OTHER_INPUTS}", _list(_TEXT)))
    failure = {**_json("Error"), "text/plain": {"schema": _TEXT}}
    return {
        "operationId": name,
        "summary": summary,
        "parameters": parameters,
        "requestBody": {
            "description": "The data in any supported format, or a form with a file for each "
            "input. A form may also hold options.",
            "content": {
                "text/csv": {"schema": _FILE},
                "application/octet-stream": {"schema": _FILE},
                "multipart/form-data": {"schema": _object(files)},
            },
        },
        "responses": {
            "200": {"description": "The answer.", "content": content},
            **{code: {"description": why, "content": failure} for code, why in _FAILURES.items()},
        },
    }


def _parameter(name: str, words: str, schema: Json) -> Json:
    return {"name": name, "in": "query", "description": words, "schema": schema}


def _schema(option: Option) -> Json:
    one: Json = {"type": _TYPES.get(option.kind, "string")}
    if option.choices:
        one["enum"] = list(option.choices)
    return _list(one) if option.repeated else one


def _result() -> Json:
    fields = {
        "tables": {"type": "object", "additionalProperties": _list({"type": "object"})},
        "notes": _list(_TEXT),
        "report": _TEXT,
        "html": {**_TEXT, "nullable": True},
        "settings": {"type": "object"},
        "version": _TEXT,
    }
    return _object(fields)


def _error() -> Json:
    where = dict.fromkeys(DETAILS, _TEXT) | {"row": {"type": "integer"}}
    always = dict.fromkeys(("status", "reason", "message", "request_id"), _TEXT)
    nullable = {name: {**schema, "nullable": True} for name, schema in where.items()}
    return _object({"error": _object(always | nullable)})


def _json(schema: str) -> Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}
