"""The scheduler, one node at a time, on plain Kubernetes dicts.

A predicate is `f(snapshot, pod, **arguments)`: it raises `Refusal`, or returns a function from a
node to its reasons. A priority is `f(snapshot, pod, feasible, **arguments)`: it returns one score
for each feasible node, or None where it is skipped. Arguments are those of the policy language.
"""
