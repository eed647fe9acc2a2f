apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
  - job.yaml
components:
  # - checkpoints # for a program that saves its state, and resumes
  # - survive # for one that outlasts a pod, and admits its replacement with Grow
images:
  - name: app
    newName: registry.example.com/app # your image
    newTag: v1
secretGenerator:
  - name: mpj
    files:
      - secret # make it with: openssl rand -hex 32 > deploy/secret
