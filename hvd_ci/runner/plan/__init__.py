"""Decide which units a run has, and which shard takes each."""
