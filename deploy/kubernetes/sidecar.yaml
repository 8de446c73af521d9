# A patch for OpenClaw's Deployment, which brings the volumes openclaw-home and tmp-volume, and the fsGroup.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: openclaw
spec:
  # One daemon for each Gateway, also during an update.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: openclaw
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: gateway
    spec:
      terminationGracePeriodSeconds: 90
      containers:
        - name: retentiond
          image: registry.example.com/retentiond:latest
          # A container that exits or is not ready takes the Gateway out of its Service. So the daemon is retried
          # in place, and has no readiness probe.
          command: [tini, -s, -g, --, sh, -c, "trap exit TERM; until retentiond run; do sleep 30; done"]
          # Only for what a restart cures: `status` also fails on an invalid config or an unreadable store.
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - "! retentiond status --json | grep -qE 'pass is stuck\"|has stopped reporting\"'"
            initialDelaySeconds: 120
            periodSeconds: 60
            timeoutSeconds: 20
            failureThreshold: 5
          # The Gateway's token, and the embedding provider's key for index refresh.
          envFrom:
            - secretRef:
                name: openclaw-secrets
          resources:
            requests:
              cpu: 50m
              memory: 192Mi
            limits:
              # Room for the `openclaw` child. No CPU limit: it could pause the daemon inside a write lock.
              memory: 1536Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: openclaw-home
              mountPath: /home/node/.openclaw
            # OpenClaw leaves plain-text copies of archives in /tmp/openclaw, and these must go with them.
            - name: tmp-volume
              mountPath: /tmp
            - name: retentiond-data
              mountPath: /var/lib/retentiond
            # No subPath: such a mount is never updated, so a new hold would not bind.
            - name: retentiond-config
              mountPath: /etc/retentiond
              readOnly: true
      volumes:
        - name: retentiond-data
          persistentVolumeClaim:
            claimName: retentiond-data
        - name: retentiond-config
          configMap:
            name: retentiond-config
