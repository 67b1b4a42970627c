# PostgreSQL, Redis and Qdrant are yours to provide. docs/team.md names the Secret's keys.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [gateway.yaml, workers.yaml, flower.yaml, autoscaling.yaml]
images:
  # Add newName for the registry that you push to. docs/team.md has the commands.
  - {name: teamlore, newTag: 0.1.0}
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
