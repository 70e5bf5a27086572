# Python packages, a Secret and a shared volume in every Ray pod. Make the two objects first:
#   kubectl create secret generic warehouse --from-literal=password=...
#   a PersistentVolumeClaim named datasets, with the access mode ReadWriteMany
packages: [pandas==2.2.3, pyarrow==18.1.0]
podDefaults:
  env:
    WAREHOUSE_HOST: warehouse.data.svc
    WAREHOUSE_PASSWORD: {secretKeyRef: {name: warehouse, key: password}}
  volumes:
    - {name: datasets, persistentVolumeClaim: {claimName: datasets}}
  volumeMounts:
    - {name: datasets, mountPath: /data}
  labels: {team: research}
podTypes:
  cpu: {CPU: 4, memory: 16Gi, maxWorkers: 10}
