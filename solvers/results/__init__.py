"""What a run leaves behind: `folder` stores the rows, `summary` sums them up, `report` shows them."""
