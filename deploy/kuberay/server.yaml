# The API. Ray wants a driver to run on one of its nodes, so this pod joins the cluster as a node with nothing to offer.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dropstudy-server
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: { app.kubernetes.io/name: dropstudy-server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: dropstudy-server }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would define variables that begin with DROPSTUDY_.
      shareProcessNamespace: true # The pod's first process then reaps Ray's.
      securityContext: { runAsNonRoot: true, fsGroup: 1000, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: server
          image: dropstudy
          command: [bash, -c]
          args:
            - >-
              ray start --address "$RAY_ADDRESS" --num-cpus 0 --num-gpus 0 --object-store-memory 2000000000
              && exec dropstudy serve --host 0.0.0.0
          env:
            - { name: RAY_ADDRESS, value: "dropstudy-head-svc:6379" }
            - { name: DROPSTUDY_GPUS, value: "1" } # No GPU is in sight while the cluster is idle.
            - { name: RAY_AUTH_MODE, value: token }
            - name: RAY_AUTH_TOKEN
              valueFrom: { secretKeyRef: { name: dropstudy-ray, key: auth_token } }
            - name: DROPSTUDY_TOKEN
              valueFrom: { secretKeyRef: { name: dropstudy-api, key: token } }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          # This pod's node ends when the head is replaced. Starting again rejoins the cluster and resumes the studies.
          livenessProbe:
            exec:
              command: [bash, -c, "grep --quiet --line-regexp --no-messages raylet /proc/[0-9]*/comm"]
            timeoutSeconds: 5
          resources:
            requests: { cpu: "2", memory: 8Gi }
            limits: { memory: 8Gi }
          volumeMounts:
            - { name: files, mountPath: /store, subPath: store }
            - { name: files, mountPath: /data, subPath: data }
            - { name: files, mountPath: /cache, subPath: cache }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: files
          persistentVolumeClaim: { claimName: dropstudy }
        - name: shared-memory
          emptyDir: { medium: Memory, sizeLimit: 3Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: dropstudy-server
spec:
  selector: { app.kubernetes.io/name: dropstudy-server }
  ports:
    - { name: http, port: 8000, targetPort: http }
