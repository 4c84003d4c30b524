# A head that trains nothing, and from 0 to 8 workers with one GPU each.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: dropstudy
spec:
  rayVersion: "2.61.0" # The Dockerfile's RAY_VERSION.
  authOptions:
    mode: token
    secretName: dropstudy-ray
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      num-gpus: "0"
    template:
      spec:
        restartPolicy: Never # The autoscaler takes each pod to be one node for life.
        securityContext: { runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
        containers:
          - name: ray-head
            image: dropstudy
            env:
              - { name: DROPSTUDY_GPUS, value: "1" } # No GPU is in sight while the cluster is idle.
            ports:
              - { name: gcs-server, containerPort: 6379 }
              - { name: dashboard, containerPort: 8265 }
            resources:
              requests: { cpu: "2", memory: 8Gi }
              limits: { memory: 8Gi }
            # The driver of a `ray job submit` runs here. It reads the data and writes the store.
            volumeMounts:
              - { name: files, mountPath: /store, subPath: store }
              - { name: files, mountPath: /data, subPath: data }
              - { name: files, mountPath: /cache, subPath: cache }
        volumes:
          - name: files
            persistentVolumeClaim: { claimName: dropstudy }
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: { runAsNonRoot: true }
          tolerations:
            - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
          containers:
            - name: ray-worker
              image: dropstudy
              resources:
                requests: { cpu: "4", memory: 16Gi, nvidia.com/gpu: 1 }
                limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: 1 }
