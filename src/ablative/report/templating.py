"""The pages' templates."""

from pathlib import Path
from typing import Any

import jinja2


def template(name: str, **options: Any) -> jinja2.Template:
    """`options` are Jinja's, and say how text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        **options,
    )
    return environment.get_template(name)
