"""An audit's report as one page that needs nothing else."""

import base64
import hashlib
from importlib import resources

import jinja2
from markupsafe import Markup

from shardroute.cli import audit_words
from shardroute.cli.terminal import safe
from shardroute.jobs.audit.codes import Harm
from shardroute.jobs.audit.report import Data
from shardroute.model.wording import counted

_HARM_WORDS = {
    "loss": "Wrong rows or results",
    "refusal": "Refused",
    "scatter": "Scatter",
    "warning": "Worth a look",
    "none": "Fine",
}
_MAX_CELLS = 20_000  # of the heat map, which leaves out the quietest tables past this


def page(report: Data) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: safe(value) if type(value) is str else value,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "duration": audit_words.duration,
        "counted": counted,
        "problems": audit_words.problems_of,
        "places": audit_words.places_of,
    }
    script = _part("js")
    tables = list(report["tables"].items())
    used = {node for _, table in tables for node in table["nodes"]}
    nodes = [node for node in report["nodes"] if node in used]
    return environment.from_string(_part("html")).render(
        report=report,
        summary=audit_words.summary(report),
        notices=audit_words.notices(report),
        blind_spots=audit_words.blind_spots(report),
        has_traffic=audit_words.has_traffic(report),
        shapes=audit_words.new_failures_first(report["shapes"]),
        verdict=audit_words.verdict(report),
        harms=[_harm(harm.name.lower(), report["shapes"]) for harm in Harm],
        busiest=max([load["statements"] for load in report["nodes"].values()], default=0),
        tables=tables[: _MAX_CELLS // max(1, len(nodes))],
        nodes=nodes,
        style=Markup(_part("css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _part(suffix: str) -> str:
    return resources.files(__package__).joinpath(f"audit_page.{suffix}").read_text("utf-8")


def _harm(name: str, shapes: list[Data]) -> Data:
    counts = [shape["count"] for shape in shapes if shape["harm"] == name]
    return {
        "name": name,
        "words": _HARM_WORDS[name],
        "shapes": len(counts),
        "statements": sum(counts),
    }
