apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: mpj
spec:
  accessModes: ["ReadWriteMany"] # set storageClassName if the default class cannot share a volume between nodes
  resources:
    requests:
      storage: 10Gi
