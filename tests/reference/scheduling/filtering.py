"""A profile's predicates, prepared for one pod."""

from tests.reference.scheduling.node_rules import NOT_NAMED
from tests.reference.scheduling.profile import PREDICATES
from tests.reference.scheduling.snapshot import Refusal

GIVE_EVERY_REASON = ("NodeResourcesFit", "VolumeBinding")


class Filters:
    def __init__(self, profile, snapshot, pod):
        self.refusal, self._checks = None, []
        for rule in profile.predicates:
            try:
                check = PREDICATES[rule.plugin](snapshot, pod, **rule.arguments)
            except Refusal as refusal:
                if self.refusal == str(refusal):
                    continue
                self.refusal = self.refusal or str(refusal)
                check = _always(str(refusal))
            self._checks.append((rule.plugin, check))

    def failures(self, node):
        """(Rule, reason) for every predicate that the node fails."""
        return [(plugin, reason) for plugin, check in self._checks for reason in check(node)]

    def first_reasons(self, node):
        """What kube-scheduler, which stops at the first failure, says of the node."""
        if self.refusal:
            return [self.refusal]
        failures = self.failures(node)
        if ("NodeAffinity", NOT_NAMED) in failures:
            return [NOT_NAMED]
        reasons = [reason for plugin, reason in failures if plugin == failures[0][0]]
        return reasons if failures and failures[0][0] in GIVE_EVERY_REASON else reasons[:1]


def _always(reason):
    return lambda node: [reason]
