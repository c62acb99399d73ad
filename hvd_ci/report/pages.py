"""The report as Markdown and as HTML, from templates that a project may override."""

import html
import re
import traceback
from collections.abc import Callable
from pathlib import Path

from hvd_ci.report.html_page import HtmlPage
from hvd_ci.report.overview import Overview, cell_line
from hvd_ci.results.model import PROBLEM_WORDS
from hvd_ci.results.ownership import PAGE_MARK
from hvd_ci.support import text
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import TEMPLATES
from hvd_ci.support.templating import environment

# GitHub drops a larger summary without failing the step.
SUMMARY_BYTES = 2**20
# A compiler's `name' has no closing backtick, and so opens no span that ends inside a word.
_CODE_SPAN = re.compile(r"(?<![\w`])`([^`\s](?:[^`\n]*[^`\s])?)`(?![\w`])")


def to_markdown(
    overview: Overview, project: Path | None, room: int = SUMMARY_BYTES - len(PAGE_MARK)
) -> str:
    """Render the page in `room` bytes. Lists are shortened, so the verdict and structure stay."""
    for limit in (100, 25, 5, 0):
        page = _render("report.md.j2", overview, project, limit=limit).encode()
        if len(page) <= room:
            break
    return page[:room].decode(errors="ignore")


def to_html(overview: Overview, project: Path | None) -> str:
    return _render("report.html.j2", overview, project, page=HtmlPage(overview))


def prose_as_html(prose: str) -> str:
    return _with_code_spans(prose, html.escape)


def prose_as_markdown(prose: str) -> str:
    def escape(part: str) -> str:
        # Word by word, as markdown() would cut a long text and drop the spaces at its ends.
        return " ".join(map(text.markdown, part.split(" ")))

    return _with_code_spans(text.one_line(prose, 4000), escape)


def _with_code_spans(prose: str, escape: Callable[[str], str]) -> str:
    """Escape one of hvd-ci's own sentences, and show what it has in backticks as code."""
    parts = [escape(part) for part in _CODE_SPAN.split(prose)]
    parts[1::2] = [f"<code>{code}</code>" for code in parts[1::2]]
    return "".join(parts)


def _render(name: str, overview: Overview, project: Path | None, **context: object) -> str:
    templates = environment(project)
    templates.filters.update(
        md=text.markdown,
        fenced=text.fenced,
        prose=prose_as_html,
        md_prose=prose_as_markdown,
        shorten=text.shorten,
        gist=text.gist,
        cell_line=cell_line,
        one_line=text.one_line,
        plural=text.plural,
        duration=text.duration,
    )
    context.update(overview=overview, report=overview.report, problem_words=PROBLEM_WORDS)
    try:
        return text.printable(templates.get_template(name).render(context))
    except Exception as error:
        # Jinja puts each template's file and line into the traceback.
        frames = traceback.extract_tb(error.__traceback__)
        places = [frame for frame in frames if not frame.filename.endswith(".py")]
        if not places or Path(places[-1].filename).is_relative_to(TEMPLATES):
            raise
        where = f"{places[-1].filename}:{places[-1].lineno}"
        raise BadInput(f"{where}: {error}", "Correct or remove that template.") from error
