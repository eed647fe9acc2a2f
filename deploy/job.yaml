apiVersion: batch/v1
kind: Job
metadata:
  name: mpj
spec:
  completionMode: Indexed
  completions: 4 # the number of processes; parallelism and MPJ_COUNT must equal it
  parallelism: 4
  backoffLimitPerIndex: 6 # how often a pod is replaced, whether it failed, was evicted or was lost
  maxFailedIndexes: 0
  # A pod on a lost node never reaches the phase Failed, so its replacement must not wait for that.
  # The API allows no podFailurePolicy beside this.
  podReplacementPolicy: TerminatingOrFailed
  template:
    spec:
      subdomain: mpj # the Service
      restartPolicy: Never
      terminationGracePeriodSeconds: 30
      tolerations: # give up a lost node after a minute, not five; by then MPJ_HEARTBEAT and MPJ_GRACE have ended a pod that is cut off
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      automountServiceAccountToken: false
      enableServiceLinks: false # or a Service's name could set a variable that begins with MPJ_
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: app
          image: app
          command: ["/app"]
          # args: ["-checkpoint", "/checkpoints"] # for examples/heat, with the component in kustomization.yaml
          env:
            - name: MPJ_RENDEZVOUS
              value: mpj-0.mpj:7000
            - name: MPJ_COUNT
              value: "4"
            - name: MPJ_RANKS # in each pod; one for each CPU
              value: "2"
            - name: MPJ_GRACE # for ranks to save their state when another pod has gone
              value: 25s
            - name: MPJ_JOIN_TIMEOUT # Kubernetes may hold one pod's replacement back for 10 minutes
              value: 15m
            - name: MPJ_SECRET
              valueFrom:
                secretKeyRef:
                  name: mpj
                  key: secret
          resources:
            requests:
              cpu: "2"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: ["ALL"]
