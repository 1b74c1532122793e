import io

from revtrail.errors import InvalidInputError
from revtrail.results.models import Outcome
from revtrail.results.shards import read_run

SHA = "ab" * 20


def parse_run(*contents):
    encoded = [content.encode() if isinstance(content, str) else content for content in contents]
    return read_run((f"file{number}", io.BytesIO(content)) for number, content in enumerate(encoded))


def parse_status(content):
    try:
        return parse_run(content).status
    except InvalidInputError:
        return "rejected"


def get_outcomes(run):
    return [
        (name, Outcome(outcome))
        for report in run.reports
        for name, outcome in zip(report.names, report.outcomes, strict=True)
    ]


def get_messages(run):
    return {report.names[position]: text for report in run.reports for position, text in report.messages.items()}
