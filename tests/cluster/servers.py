"""HDFS and an S3 server on loopback, from the downloads of ``make test-cluster``."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pyarrow.fs

HOST = "127.0.0.1"
BUCKET, ACCESS_KEY, SECRET_KEY = "bucket", "dummy", "dummydummy"
AWS_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
    "AWS_REGION": "us-east-1",
}
STARTUP_TIMEOUT_SECONDS = 120


def find_free_ports(count):
    """Return ports below the ephemeral range, which no outgoing connection can take meanwhile."""
    ports = []
    for port in range(19000, 20000):
        with suppress(OSError), socket.socket() as listener:
            listener.bind((HOST, port))
            ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError(f"There are not {count} free ports between 19000 and 20000.")


@contextmanager
def run_server(command, log_path):
    with log_path.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=log_path.parent)
    try:
        yield
    finally:
        process.kill()
        process.wait()


def wait_until_succeeds(operation, log_directory):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while True:
        try:
            return operation()
        except Exception as error:
            if time.monotonic() > deadline:
                raise TimeoutError(f"A server did not start; see {log_directory}.") from error
            time.sleep(0.5)


@contextmanager
def run_hdfs(downloads, directory, ports):
    """Start a name node and a data node on five ``ports``, and yield the URI without waiting."""
    addresses = [f"{HOST}:{port}" for port in ports]
    properties = {
        "fs.defaultFS": f"hdfs://{addresses[0]}",
        "hadoop.tmp.dir": directory / "data",
        "dfs.replication": 1,
        "dfs.webhdfs.enabled": "false",
        "dfs.namenode.http-address": addresses[1],
        "dfs.datanode.hostname": HOST,
        "dfs.datanode.address": addresses[2],
        "dfs.datanode.ipc.address": addresses[3],
        "dfs.datanode.http.address": addresses[4],
    }
    elements = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in properties.items()
    )
    for name in ("hdfs", "datanode", "static"):
        (directory / "webapps" / name).mkdir(parents=True)
    for name in ("core-site.xml", "hdfs-site.xml"):
        (directory / name).write_text(f"<configuration>{elements}</configuration>")
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    java += ["-cp", f"{directory}:{downloads}/hadoop/*"]
    name_node = [*java, "org.apache.hadoop.hdfs.server.namenode.NameNode"]
    data_node = [*java, "org.apache.hadoop.hdfs.server.datanode.DataNode"]
    subprocess.run([*name_node, "-format", "-force"], check=True, capture_output=True)
    with ExitStack() as servers:
        servers.enter_context(run_server(name_node, directory / "name-node.log"))
        servers.enter_context(run_server(data_node, directory / "data-node.log"))
        yield properties["fs.defaultFS"]


@contextmanager
def run_s3(downloads, directory, ports):
    """Start SeaweedFS on eight ``ports``, and yield its endpoint without waiting."""
    credentials = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
    actions = ["Admin", "Read", "Write", "List", "Tagging"]
    identity = {"name": "test", "credentials": [credentials], "actions": actions}
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = [
        f"{service}.port{kind}"
        for service in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    command = [
        *(downloads / "seaweedfs/bin/weed", "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=40"),
        *("-volume.minFreeSpace=0", "-s3", "-s3.port.iceberg=0", "-s3.config=s3.json"),
        *(f"-{option}={port}" for option, port in zip(options, ports, strict=True)),
    ]
    with run_server(command, directory / "s3.log"):
        yield f"{HOST}:{ports[0]}"


def create_bucket(endpoint):
    pyarrow.fs.S3FileSystem(
        access_key=ACCESS_KEY,
        secret_key=SECRET_KEY,
        region="us-east-1",
        scheme="http",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    ).create_dir(BUCKET)


def build_s3a_properties(downloads, endpoint):
    options = {
        "endpoint": f"http://{endpoint}",
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": ACCESS_KEY,
        "secret.key": SECRET_KEY,
        # This connector cannot parse Spark 4's defaults, such as "60s".
        "threads.keepalivetime": 60,
        "connection.establish.timeout": 30000,
        "connection.timeout": 200000,
        "multipart.purge.age": 86400,
    }
    return {
        "spark.driver.extraClassPath": f"{downloads}/s3a/*",
        **{f"spark.hadoop.fs.s3a.{name}": value for name, value in options.items()},
    }
