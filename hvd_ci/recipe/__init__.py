"""Turn a locked cell into a recipe: ordered steps, content keys and a Dockerfile."""
