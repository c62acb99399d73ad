"""The work of `init`: read a project, and write the matrix that it means."""
