apiVersion: batch/v1
kind: Job
metadata:
  name: mpj
spec:
  completionMode: Indexed
  completions: 4 # the number of processes; parallelism and MPJ_COUNT must equal it
  parallelism: 4
  backoffLimitPerIndex: 2 # how often a pod that fails is replaced
  maxFailedIndexes: 0
  podFailurePolicy:
    rules:
      - action: Ignore # a job that saved at SIGTERM goes on in new pods, however often that happens
        onExitCodes:
          operator: In
          values: [143]
  podReplacementPolicy: Failed # two pods must never run with one index
  template:
    spec:
      subdomain: mpj # the Service
      restartPolicy: Never
      terminationGracePeriodSeconds: 30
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
