"""The MPIJob example, against the operator's schema and with containers in place of pods."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import jsonschema
import pytest
import yaml

from hvd_ci.engines.choose import choose_engine
from tests.export.runtime_images import CLUSTER, docker

pytestmark = pytest.mark.shipping
JOB = yaml.safe_load((CLUSTER / "mpijob.yaml").read_text())
RETRY = "-o ConnectionAttempts=10"
# What the operator gives the launcher, and its hostfile's lines.
OPERATOR = {
    "openmpi": (
        {
            "OMPI_MCA_orte_keep_fqdn_hostnames": "true",
            "OMPI_MCA_orte_default_hostfile": "/etc/mpi/hostfile",
            "OMPI_MCA_plm_rsh_args": RETRY,
            "OMPI_MCA_orte_set_default_slots": "1",
        },
        "{} slots=1\n",
    ),
    "mpich": ({"HYDRA_HOST_FILE": "/etc/mpi/hostfile", "HYDRA_LAUNCH_EXTRA_ARGS": RETRY}, "{}:1\n"),
    "gloo": ({}, "{} slots=1\n"),
}
HOROVODRUN = ["horovodrun", "-np", "2", "--hostfile", "/etc/mpi/hostfile"]


def strict(schema):
    """Kubernetes drops a field that it does not know, and we want to hear of it."""
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if schema.get("type") == "object" else {}
    closed = closed if "properties" in schema else {}
    return {**closed, **{key: strict(value) for key, value in schema.items()}}


def test_the_example_fits_the_operators_schema():
    if not (path := os.environ.get("HVD_CI_TEST_MPIJOB_CRD")):
        pytest.skip("HVD_CI_TEST_MPIJOB_CRD does not name the operator's kubeflow.org_mpijobs.yaml")
    definition = yaml.safe_load(Path(path).read_text())["spec"]
    by_version = {f"{definition['group']}/{it['name']}": it for it in definition["versions"]}
    schema = strict(by_version[JOB["apiVersion"]]["schema"]["openAPIV3Schema"])
    validator = jsonschema.Draft7Validator(schema)
    assert JOB["kind"] == definition["names"]["kind"]
    for implementation in ("OpenMPI", "MPICH"):
        validator.validate({**JOB, "spec": {**JOB["spec"], "mpiImplementation": implementation}})
    misspelt = (CLUSTER / "mpijob.yaml").read_text().replace("runAsUser", "runAsUsr")
    assert not validator.is_valid(yaml.safe_load(misspelt))


def mount_secret(folder, mode):
    """As the kubelet lays it out: links into a hidden folder, in one that all may write to."""
    data = folder / "..data"
    data.mkdir(parents=True)
    key = ["-t", "ecdsa", "-b", "521", "-m", "PEM", "-N", "", "-f", data / "id_rsa"]
    subprocess.run(["ssh-keygen", "-q", *key], check=True)
    (data / "authorized_keys").write_bytes((data / "id_rsa.pub").read_bytes())
    for file in data.iterdir():
        file.chmod(mode)
        (folder / file.name).symlink_to(f"..data/{file.name}")
    folder.chmod(0o1777)


def pod_of(role):
    (container,) = JOB["spec"]["mpiReplicaSpecs"][role]["template"]["spec"]["containers"]
    return container


def options_of(container):
    rules = container["securityContext"]
    assert rules["readOnlyRootFilesystem"] and not rules["allowPrivilegeEscalation"]
    options = ["--user", f"{rules['runAsUser']}:{rules['runAsGroup']}", "--read-only"]
    options += ["--security-opt=no-new-privileges", "--cap-drop", *rules["capabilities"]["drop"]]
    return options + [f"--tmpfs={it['mountPath']}:exec" for it in container["volumeMounts"]]


@pytest.mark.engine
@pytest.mark.parametrize(
    ("controller", "as_root"),
    [("openmpi", False), ("mpich", False), ("gloo", False), ("openmpi", True)],
)
def test_the_example_runs_as_the_operator_would_start_it(shipper, controller, as_root):
    shipper.describe(f"{{horovod: 0.28.1, python: 3.8, torch: 1.8.1, controller: {controller}}}")
    (image,) = shipper.export("image", shipper.repository)
    job, (variables, line) = JOB["metadata"]["name"], OPERATOR[controller]
    launcher, *workers = pods = [f"{job}-{end}" for end in ("launcher", "worker-0", "worker-1")]
    full = {pod: f"{pod}.{job}.default.svc" for pod in pods}
    shipper.write("mpi/hostfile", "".join(line.format(full[pod]) for pod in workers))
    mount_secret(shipper.root / "secret", 0o600 if as_root else 0o644)
    keys = "/root/.ssh" if as_root else JOB["spec"]["sshAuthMountPath"]
    command = pod_of("Launcher")["args"]
    if controller == "gloo":
        command = [*HOROVODRUN, *command[command.index("python") :]]
    elif as_root:
        command = [command[0], "--allow-run-as-root", *command[1:]]

    with choose_engine("docker").network(pods, True) as network, ExitStack() as started:

        def start(pod, container, arguments, *more):
            options = ["--network", network.id, "--ip", network.addresses[pod], "--hostname", pod]
            for other, address in network.addresses.items():
                # Only a worker searches the job's own domain.
                names = [full[other], *([other] if pod in workers else [])]
                options += [f"--add-host={name}:{address}" for name in names]
            options += [] if as_root else options_of(container)
            options += [f"--volume={shipper.root / 'secret'}:{keys}:ro", *more]
            made = docker("run", "--detach", *options, image, *arguments).strip()
            started.callback(docker, "rm", "--force", "--volumes", made)
            return made

        port = pod_of("Worker")["readinessProbe"]["tcpSocket"]["port"]
        for pod in workers:
            made = start(pod, pod_of("Worker"), pod_of("Worker")["args"])
            ready = f"until : </dev/tcp/localhost/{port}; do sleep 0.1; done"
            docker("exec", made, "timeout", "60", "bash", "-c", ready)
        told = [f"--env={name}={value}" for name, value in variables.items()]
        hostfile = f"--volume={shipper.root / 'mpi'}:/etc/mpi:ro"
        made = start(launcher, pod_of("Launcher"), command, hostfile, *told)
        code = subprocess.check_output(["docker", "wait", made], text=True, timeout=300)
        said = subprocess.check_output(
            ["docker", "logs", made], stderr=subprocess.STDOUT, text=True
        )

    assert code == "0\n", said
    for rank, pod in enumerate(workers):
        assert f"rank {rank} of 2 on {pod}: sum 3" in said
