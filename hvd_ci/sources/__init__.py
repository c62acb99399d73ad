"""Read the files that a build gets: folders, git refs, patches, and the files that `env` names."""
