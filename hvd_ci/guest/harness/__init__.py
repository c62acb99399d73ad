"""Run one rank of a unit inside a cell, and record what happens as it happens."""
