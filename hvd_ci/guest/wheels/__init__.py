"""What `export --format wheel` runs inside a cell, and the checker that it hands over."""
