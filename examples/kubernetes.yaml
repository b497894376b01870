# This has not been applied to a cluster by the project. Its tests run archiver under the same conditions.
# First:
#   ssh-keygen -t ed25519 -N '' -f signing_key      # and back it up
#   kubectl create secret generic archiver --from-file=signing_key --from-file=bland_api_key
apiVersion: v1
kind: ConfigMap
metadata: {name: archiver}
data:
  archive.toml: |
    archive = "/data/archive"
    signers = "/data/allowed_signers"
    signing_key = "/secrets/signing_key"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archiver}
spec:
  accessModes: [ReadWriteOnce]  # A block volume: the archive needs flock, fsync and hard links.
  resources: {requests: {storage: 20Gi}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: archiver}
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0  # The next run tries again.
      activeDeadlineSeconds: 3600  # SIGTERM commits what was fetched, so a long first capture goes on in the next run.
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
          initContainers:
            - name: init  # It keeps whatever exists.
              image: &image archiver  # Where you pushed examples/Dockerfile's image.
              args: [init]
              securityContext: &restricted
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts: &mounts
                - {name: data, mountPath: /data}
                - {name: tmp, mountPath: /tmp}
                - {name: config, mountPath: /etc/archiver, readOnly: true}
                - {name: secrets, mountPath: /secrets, readOnly: true}
          containers:
            - name: snapshot
              image: *image
              args: [snapshot]
              env: [{name: BLAND_API_KEY_FILE, value: /secrets/bland_api_key}]
              resources: {requests: {cpu: 250m, memory: 512Mi}, limits: {memory: 1Gi}}
              securityContext: *restricted
              volumeMounts: *mounts
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: archiver}}
            - {name: tmp, emptyDir: {}}
            - {name: config, configMap: {name: archiver}}
            - {name: secrets, secret: {secretName: archiver, defaultMode: 0440}}
