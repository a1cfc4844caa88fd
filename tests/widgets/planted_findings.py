"""Findings with a setting, planted in CPU studies, which have none of their own."""

from trtlab.analysis import findings
from trtlab.analysis.findings.finding import Finding

KIND = "planted"


def plant(set_attribute, setting, kind=KIND):
    """Give every study one more finding, whose cure is `setting`. `set_attribute` is like `setattr`."""
    run_rules = findings._run_rules

    def with_planted(data, shapes):
        measurement = next(iter(data.measurements), None)
        planted = Finding(kind, "A planted finding", "Its evidence.", "Its advice.", 0, measurement)
        return [*run_rules(data, shapes), planted._replace(setting=setting)]

    set_attribute(findings, "_run_rules", with_planted)
