# Two ranks on two workers, for a cell with torch and Open MPI. docs/how-to/ship-images.md explains it.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: allreduce
spec:
  # For a cell with MPICH, write MPICH. Nothing else changes.
  mpiImplementation: OpenMPI
  slotsPerWorker: 1
  # The image's HOME is /tmp.
  sshAuthMountPath: /tmp/.ssh
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 3
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              # The artifact that `hvd-ci export` printed.
              image: &image registry.example.com/team/train:test-cpu-openmpi-py3_8-torch1_8_1-runtime
              args:
                - mpirun
                - -n
                - "2"
                - -bind-to
                - none
                - python
                - -c
                - |
                  import socket, torch, horovod.torch as hvd
                  hvd.init()
                  total = hvd.allreduce(torch.tensor(hvd.rank() + 1), op=hvd.Sum)
                  print(f"rank {hvd.rank()} of {hvd.size()} on {socket.gethostname()}: sum {total}")
              securityContext: &unprivileged
                runAsNonRoot: true
                runAsUser: 4321
                runAsGroup: 4321
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
              volumeMounts: &mounts
                - {name: tmp, mountPath: /tmp}
                - {name: shm, mountPath: /dev/shm}
          volumes: &volumes
            - {name: tmp, emptyDir: {}}
            - {name: shm, emptyDir: {medium: Memory}}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: *image
              # The operator's default is /usr/sbin/sshd, which would find no host key.
              args: [hvd-sshd]
              readinessProbe:
                tcpSocket: {port: 2222}
              securityContext: *unprivileged
              volumeMounts: *mounts
          volumes: *volumes
