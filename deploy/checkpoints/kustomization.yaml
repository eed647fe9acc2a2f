# Gives all pods one folder, /checkpoints, which outlasts them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - claim.yaml
patches:
  - patch: |
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: mpj
      spec:
        backoffLimitPerIndex: 100 # evictions count, and a program that resumes loses little by each
        template:
          spec:
            securityContext:
              fsGroup: 65532 # the Dockerfile's user
            volumes:
              - name: checkpoints
                persistentVolumeClaim:
                  claimName: mpj
            containers:
              - name: app
                volumeMounts:
                  - name: checkpoints
                    mountPath: /checkpoints
