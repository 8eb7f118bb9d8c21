# Three coordinators and three workers, in the namespace tideway. See ../deploy.md.
# Set TIDEWAY_STORAGE, and the image in its four places.
apiVersion: v1
kind: ConfigMap
metadata: {name: tideway, namespace: tideway}
data:
  TIDEWAY_STORAGE: s3://bucket/tideway
  TIDEWAY_JOIN: coordinator-0.coordinator.tideway.svc.cluster.local:7420,coordinator-1.coordinator.tideway.svc.cluster.local:7420,coordinator-2.coordinator.tideway.svc.cluster.local:7420
  TIDEWAY_LISTEN: 0.0.0.0:7420
  TIDEWAY_SECRET_FILE: /run/tideway/secret
---
# Gives each coordinator a lasting name. They have to find each other before any can be ready.
apiVersion: v1
kind: Service
metadata: {name: coordinator, namespace: tideway}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: coordinator}
  ports:
    - {name: api, port: 7420}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: coordinator, namespace: tideway}
spec:
  replicas: 3
  serviceName: coordinator
  podManagementPolicy: Parallel # None is ready until all three have met.
  minReadySeconds: 10
  selector:
    matchLabels: {app: coordinator}
  template:
    metadata:
      labels: {app: coordinator}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: coordinator}
      initContainers:
        # A mounted secret is root's, and readable by the pod's group. A node wants one that only it can read.
        - name: secret
          image: tideway:local
          command: [install, -m, "600", /mnt/secret/secret, /run/tideway/secret]
          securityContext: &locked
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: mounted-secret, mountPath: /mnt/secret, readOnly: true}
            - {name: secret, mountPath: /run/tideway}
      containers:
        - name: coordinator
          image: tideway:local
          args: [coordinator, --data, /var/lib/tideway/node, --expect, "3", --advertise, $(POD_NAME).coordinator.tideway.svc.cluster.local]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          envFrom:
            - configMapRef: {name: tideway}
            - secretRef: {name: s3, optional: true}
          ports:
            - {name: api, containerPort: 7420}
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
          securityContext: *locked
          volumeMounts:
            - {name: data, mountPath: /var/lib/tideway}
            - {name: secret, mountPath: /run/tideway, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: mounted-secret
          secret: {secretName: tideway, defaultMode: 0440}
        - name: secret
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coordinator, namespace: tideway}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: coordinator}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: tideway}
spec:
  replicas: 3
  # A new worker is ready before an old one hands its jobs over, which takes up to 40 s.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: worker}
      initContainers:
        # A mounted secret is root's, and readable by the pod's group. A node wants one that only it can read.
        - name: secret
          image: tideway:local
          command: [install, -m, "600", /mnt/secret/secret, /run/tideway/secret]
          securityContext: &locked
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: mounted-secret, mountPath: /mnt/secret, readOnly: true}
            - {name: secret, mountPath: /run/tideway}
      containers:
        - name: worker
          image: tideway:local
          args: [worker, --data, /var/lib/tideway/node, --slots, "4", --advertise, $(POD_IP)]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          envFrom:
            - configMapRef: {name: tideway}
            - secretRef: {name: s3, optional: true}
          ports:
            - {name: api, containerPort: 7420}
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {memory: 8Gi} # State may take a quarter of this before it spills.
          securityContext: *locked
          volumeMounts:
            - {name: data, mountPath: /var/lib/tideway}
            - {name: secret, mountPath: /run/tideway, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: mounted-secret
          secret: {secretName: tideway, defaultMode: 0440}
        - name: secret
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
        - name: data # Nothing here has to outlive the pod, though `tideway logs` loses its part.
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: worker, namespace: tideway}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: worker}
