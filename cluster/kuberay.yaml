# NOT RUN. This file has never been applied. docs/clusters.md says how it is checked.
#
# A RayCluster for KubeRay 1.6 or later. Replace MORPH_IMAGE with an image that you build, with
# Python 3.14, g++, bash, wget for KubeRay's probes, and this checkout with `[cluster]`.
#
#   kubectl apply -f cluster/kuberay.yaml
#   kubectl port-forward service/morph-head-svc 8265 &
#   export RAY_AUTH_TOKEN=$(kubectl get secret morph -o jsonpath='{.data.auth_token}' | base64 -d)
#   ray job submit --address http://127.0.0.1:8265 --working-dir . -- \
#       morph train lift --run /runs/lift --actors 8
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: morph
spec:
  # The version of Ray in the image.
  rayVersion: "2.61.0"
  # The operator makes a Secret with a random token, and gives it to every pod.
  authOptions:
    mode: token
  headGroupSpec:
    rayStartParams:
      disable-usage-stats: "true"
    template:
      spec:
        containers:
          - name: ray-head
            image: MORPH_IMAGE
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts:
              - {name: runs, mountPath: /runs}
        # A job's driver runs on the head, so only the head needs a disk.
        volumes:
          - name: runs
            persistentVolumeClaim: {claimName: morph-runs}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: MORPH_IMAGE
              # For `--learner.device cuda`, add `nvidia.com/gpu: 1` to the limits.
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: morph-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
