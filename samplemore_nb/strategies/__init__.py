"""Ways to spend a budget. A strategy is an async function of a `Question` and a `Budgeted` model."""
