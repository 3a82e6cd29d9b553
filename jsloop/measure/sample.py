"""The workload of a bare `jsloop compare`: adding up orders from lines of JSON."""

import itertools
import json
import random
import time

DURATION = 0.15  # seconds that a plain loop should take, so that a slow machine gets fewer lines
DISTINCT_LINES = 200


def order_total(line: str) -> float:
    order = json.loads(line)
    total: float = sum(entry["price"] * entry["quantity"] for entry in order["entries"])
    return round(total, 2)


def orders(count: int | None = None) -> list[str]:
    chance = random.Random(0)
    lines = [_order(number, chance) for number in range(DISTINCT_LINES)]
    if count is not None:
        return list(itertools.islice(itertools.cycle(lines), count))
    batches, end = 0, time.perf_counter() + DURATION
    while time.perf_counter() < end:
        for line in lines:
            order_total(line)
        batches += 1
    return lines * batches


def _order(number: int, chance: random.Random) -> str:
    entries = [
        {"product": product, "price": chance.randrange(10_000) / 100, "quantity": 1 + product % 5}
        for product in chance.sample(range(100_000), k=40)
    ]
    return json.dumps({"order": number, "entries": entries})
