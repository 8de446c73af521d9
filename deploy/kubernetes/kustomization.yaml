# Adds the sidecar to OpenClaw's manifests. List this folder under `components` in their kustomization.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - config.yaml
  - volume.yaml
patches:
  - path: sidecar.yaml
