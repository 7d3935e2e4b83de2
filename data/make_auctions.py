"""Writes made-up-auctions.csv. Every row is invented here; none comes from a real sale."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 1500
NEW_PRICES = {"backhoe": 48_000, "dozer": 120_000, "excavator": 95_000, "skid steer": 26_000}
CONDITIONS = {"poor": 0.75, "fair": 0.9, "good": 1.0, "excellent": 1.15}

random = np.random.RandomState(0)
days = np.sort(random.randint(0, 209, ROWS)) * 7
sold = pd.Timestamp("2021-01-07") + pd.to_timedelta(days, unit="D")
machine = random.choice(list(NEW_PRICES), ROWS)
condition = random.choice(list(CONDITIONS), ROWS, p=[0.1, 0.3, 0.45, 0.15])
age = random.randint(1, 20, ROWS)
hours = np.round(age * random.lognormal(6.3, 0.5, ROWS))
price = (
    pd.Series(machine).map(NEW_PRICES)
    * pd.Series(condition).map(CONDITIONS)
    * np.exp(-0.05 * age - hours / 40_000 + 0.04 * days / 365 + random.normal(0, 0.15, ROWS))
)
pd.DataFrame(
    {
        "lot": [f"{number:05}" for number in range(1, ROWS + 1)],
        "sold": sold,
        "machine": machine,
        "region": random.choice(["north", "south", "east", "west"], ROWS),
        "age": age,
        "hours": pd.Series(hours).where(random.rand(ROWS) > 0.2).astype("Int64"),
        "condition": condition,
        "price": (price / 50).round().astype(int) * 50,
    }
).to_csv(Path(__file__).with_name("made-up-auctions.csv"), index=False, lineterminator="\n")
