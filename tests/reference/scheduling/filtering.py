"""A profile's predicates, prepared for one pod."""

from tests.reference.scheduling.node_rules import named_nodes
from tests.reference.scheduling.profile import PREDICATES
from tests.reference.scheduling.snapshot import Refusal, name


class Filters:
    def __init__(self, profile, snapshot, pod):
        self.refusal, self._named, self._checks = None, None, []
        for rule in profile.predicates:
            try:
                check = PREDICATES[rule.plugin](snapshot, pod, **rule.arguments)
            except Refusal as refusal:
                self.refusal = self.refusal or str(refusal)
                check = _always(str(refusal))
            self._checks.append((rule.plugin, check))
            if rule.plugin == "NodeAffinity":
                self._named = named_nodes(pod)

    def failures(self, node):
        """(Rule, reason) for every predicate that the node fails."""
        return [(plugin, reason) for plugin, check in self._checks for reason in check(node)]

    def first_reasons(self, node):
        """What kube-scheduler, which stops at the first failure, says of the node."""
        if self.refusal:
            return [self.refusal]
        if self._named is not None and name(node) not in self._named:
            return ["node(s) didn't satisfy plugin(s) [NodeAffinity]"]
        return next((reasons for _, check in self._checks if (reasons := check(node))), [])


def _always(reason):
    return lambda node: [reason]
