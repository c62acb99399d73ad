"""Record which files a launch reads, so that its pass depends on those and no others."""

# Between two looks at this path, a thread learns only of what kind the files are that it looks at.
KIND_ONLY = "/hvd-ci/kind-only"
# In the launch's exchange folder.
REQUEST, ANSWER = "tracing.json", "reads.json"
