apiVersion: v1
kind: ConfigMap
metadata:
  name: retentiond-config
data:
  config.toml: |
    # Read `retentiond plan` before you change this to "enforce".
    mode = "warn"
