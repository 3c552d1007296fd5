"""The commands that last as long as a task does. `supervisor` has `migration run`.

runs      one run's start, signs of life and end
wrapper   the containers around a task that has no client
launcher  starts a detached task's Job
waiting   holds back what comes after a task
"""
