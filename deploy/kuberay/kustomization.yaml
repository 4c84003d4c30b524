apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cluster.yaml
  - server.yaml
  - volumes.yaml
# One image for every pod, since a driver refuses workers of another version. Give it your registry's name.
images:
  - name: dropstudy
    newName: registry.example.com/dropstudy
    newTag: cuda
