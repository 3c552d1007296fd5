"""What both programs read of a cluster: a stack's `members`, the workloads of `components`, and tasks' `jobs`."""
