# The ledger and the vault. SQLite needs a local or block volume, not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: retentiond-data
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
