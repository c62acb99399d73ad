"""The pytest plugins that session.py gives to each rank."""
