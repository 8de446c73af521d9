"""Survey, decide, enforce, record: the one path that the scheduler, the watcher and the commands all drive."""
