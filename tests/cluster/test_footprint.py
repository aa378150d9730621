from policylang.cluster.resources import Container, Footprint, Requirements


def footprint(**requests):
    return Footprint.of([Container(resources=Requirements(requests))], [], Requirements(), {})


def test_the_order_of_requests_makes_no_other_footprint():
    assert footprint(cpu=1000, memory=5000) == footprint(memory=5000, cpu=1000)
    assert footprint(cpu=1000, memory=5000) != footprint(cpu=5000, memory=1000)
