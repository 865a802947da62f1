"""Our own Ray metrics. In Prometheus each has the prefix `ray_`, and a counter has the suffix `_total`."""

from ray.util.metrics import Counter, Gauge


def maps_simulated(run: str) -> Counter:
    return _counter("blockformer_maps_simulated", "Maps written to shards.", run=run)


def samples_trained(run: str) -> Counter:
    return _counter("blockformer_samples_trained", "Samples trained on, by all workers together.", run=run)


def data_wait_seconds(run: str, rank: int) -> Counter:
    return _counter(
        "blockformer_data_wait_seconds", "Time a worker waited for data.", run=run, rank=str(rank)
    )


def loss(run: str) -> Gauge:
    """Set it with the tag `split`."""
    gauge = Gauge("blockformer_loss", "The loss at the last checkpoint.", ("run", "split"))
    return gauge.set_default_tags({"run": run})


def _counter(name: str, description: str, **tags: str) -> Counter:
    return Counter(name, description, tuple(tags)).set_default_tags(tags)
