"""JUnit XML. A test case fails exactly where the command's exit status says so."""

from xml.etree import ElementTree

from mlassess.record import Comparison, Monitoring, Record, headline_part
from mlassess.reports.text import interval, number, printable

Case = tuple[str, bool, str]  # name, passed, message


def run_junit(record: Record) -> bytes:
    part = headline_part(record)
    scores = [
        f"{name} {number(one['value'])} (95% interval: {interval(one)})"
        for name, one in record["metrics"][part].items()
    ]
    findings = [f"{one['code']}: {one['message']}" for one in record["findings"]]
    cases = [(gate["rule"], gate["passed"], gate["message"]) for gate in record["gates"]]
    finished = ("run finished", True, "; ".join([f"{part}: {', '.join(scores)}", *findings]))
    return _suite(record["name"], [finished, *cases])


def comparison_junit(comparison: Comparison) -> bytes:
    change, required = comparison["difference"], comparison["require"] or "not shown to be worse"
    message = f"{comparison['verdict']}: {number(change['value'], True)} ({interval(change, True)})"
    name = f"{comparison['metric']} against {comparison['base']['name']}: {required}"
    case = (name, comparison["passed"], ". ".join([message, *comparison["notes"]]))
    return _suite(comparison["new"]["name"], [case])


def monitoring_junit(result: Monitoring) -> bytes:
    cases = [(gate["rule"], gate["passed"], gate["message"]) for gate in result["gates"]]
    return _suite(result["name"], [("rows read", True, f"{result['rows']:,} rows"), *cases])


def _suite(name: str, cases: list[Case]) -> bytes:
    failures = sum(not passed for _, passed, _ in cases)
    counts = {"tests": str(len(cases)), "failures": str(failures), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=printable(name))
    for title, passed, message in cases:
        case = ElementTree.SubElement(
            suite, "testcase", classname="mlassess", name=printable(title)
        )
        if not passed:
            ElementTree.SubElement(case, "failure", message=printable(message))
        ElementTree.SubElement(case, "system-out").text = printable(message)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
