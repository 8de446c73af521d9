"""The long-running process: scheduler, watcher, signals, systemd, logs and metrics."""
