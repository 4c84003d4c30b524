# The store, the data and the cache. The server and the head share it; workers need none of it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dropstudy
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi
