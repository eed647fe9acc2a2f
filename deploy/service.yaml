# Gives each pod of the Job a name in DNS: mpj-0.mpj, mpj-1.mpj and so on.
apiVersion: v1
kind: Service
metadata:
  name: mpj
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: mpj
