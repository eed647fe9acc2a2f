# Lets the job go on when a pod other than pod 0 dies. Its replacement joins as a newcomer.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: mpj
      spec:
        backoffLimitPerIndex: 100 # evictions count, and the job outlasts them
        successPolicy: # pod 0 has the job's status; a replacement that comes after the end would wait in vain
          rules:
            - succeededIndexes: "0"
        template:
          spec:
            containers:
              - name: app
                env:
                  - name: MPJ_SURVIVE
                    value: "true"
