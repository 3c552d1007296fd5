"""A model of a release and its cluster, which runs the real rules and transitions."""
