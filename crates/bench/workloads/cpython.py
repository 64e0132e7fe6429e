"""CPython: objects, dictionaries, a heap, regular expressions and JSON."""

import heapq
import json
import random
import re
import sys
from collections import Counter


class Town:
    def __init__(self, name: str) -> None:
        self.name = name
        self.roads: list[tuple[int, int]] = []


def distances(towns: list[Town]) -> dict[int, int]:
    found: dict[int, int] = {}
    queue = [(0, 0)]
    while queue:
        distance, index = heapq.heappop(queue)
        if index not in found:
            found[index] = distance
            for target, length in towns[index].roads:
                heapq.heappush(queue, (distance + length, target))
    return found


def one_round(dice: random.Random) -> int:
    towns = [Town(f"town{dice.randrange(900)}") for _ in range(4000)]
    for town in towns:
        town.roads = [(dice.randrange(len(towns)), dice.randrange(1, 99)) for _ in range(4)]
    text = json.dumps([{"name": towns[index].name, "distance": far} for index, far in distances(towns).items()])
    names = Counter(re.findall(r"town\d+", text))
    rows = sorted(json.loads(text), key=lambda row: (row["name"], row["distance"]))
    return int(rows[0]["distance"]) + len(names)


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1
    dice = random.Random(1)
    print(sum(one_round(dice) for _ in range(max(1, round(12 * scale)))))


main()
