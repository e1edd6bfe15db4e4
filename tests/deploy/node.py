"""Run rendered containers as local processes. Each pod has a loopback address, and a folder for its mounts."""

import os
import random
import re
import socket
import subprocess
from contextlib import suppress

import httpx

from deploy.kafka.broker import java
from tests.deploy.tools import until


class Node:
    def __init__(self, folder, release, images):
        self._folder, self._release, self._images = folder, release, images
        self._secrets, self.processes = release.secrets, {}
        subnet = f"127.{random.SystemRandom().randrange(1, 255)}.{os.getpid() % 256}"
        self.addresses = {name: f"{subnet}.{number}" for number, name in enumerate([*release.pods, "test"], 1)}
        self._dns = {
            f"{service['metadata']['name']}.sea.svc": self.addresses[name]
            for service in release.kind("Service").values()
            for name, pod in release.pods.items()
            if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        }

    def url(self, name):
        return f"http://{self.addresses[name]}:8470"

    def _local(self, text, name, spec):
        """Rewrite what a pod would see for this machine: mount paths, Services' names and its own addresses."""
        address = self.addresses[name]
        places = self._dns | {"0.0.0.0": address, "localhost": address, "://:": f"://{address}:"}
        for mount in spec["containers"][0].get("volumeMounts", []):
            volume = next((each for each in spec["volumes"] if each["name"] == mount["name"]), {})
            shared = volume.get("persistentVolumeClaim", {}).get("claimName")
            folder = self._folder / (shared or f"{name}/{mount['name']}")
            folder.mkdir(parents=True, exist_ok=True)
            places[mount["mountPath"]] = str(folder)
        longest_first = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        return re.sub(longest_first, lambda match: places[match[0]], text)

    def mount_settings(self, name, release):
        """Like the kubelet, by swapping a link."""
        spec, folder = release.spec(name), self._folder / name / "settings"
        [volume] = [each for each in spec["volumes"] if each["name"] == "settings"]
        for source in volume["projected"]["sources"]:
            for key, text in release.secrets[source["secret"]["name"]].items():
                text = self._local(text, name, spec)
                (version := folder / f"..{len(list(folder.iterdir()))}").write_text(text)
                (folder / "..link").symlink_to(version)
                (folder / "..link").replace(folder / key)

    def _environment(self, name, spec):
        env = {}
        for variable in spec["containers"][0]["env"]:
            if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self._secrets[reference["name"]][reference["key"]]
            else:
                value = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], variable["value"])
                env[variable["name"]] = self._local(value, name, spec)
        return env

    def spawn(self, name, command, env):
        with (self._folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(command, env=env, cwd=self._folder, stdout=log, stderr=log)
        return self.processes[name]

    def start(self, name, release=None):
        spec = self._release.spec(name)
        self.mount_settings(name, release or self._release)
        [container] = spec["containers"]
        return self.spawn(name, *self._inside(name, spec, container["command"] + container["args"]))

    def execute(self, name, *command):
        """Like `kubectl exec`."""
        command, env = self._inside(name, self._release.spec(name), command)
        return subprocess.run(command, env=env, cwd=self._folder, check=True, stdout=subprocess.PIPE, text=True).stdout

    def _inside(self, name, spec, command):
        [container] = spec["containers"]
        programs = self._images.bin(re.fullmatch(r"oxycline-(\w+):.*", container["image"])[1])
        image = {"PATH": f"{programs}:{os.defpath}", "HOME": self._local("/tmp", name, spec), "OMP_NUM_THREADS": "1"}
        return [self._local(word, name, spec) for word in command], image | self._environment(name, spec)

    def start_kafka(self):
        """As apache/kafka starts: Kafka's own wrapper turns the environment into properties and formats the disk."""
        spec = self._release.spec("kafka")
        env = {"PATH": os.environ["PATH"]} | self._environment("kafka", spec)
        config, empty = (self._local(path, "kafka", spec) for path in ("/opt/kafka/config", "/tmp"))
        setup = java("kafka.docker.KafkaDockerWrapper", "setup", "-D", empty, "-M", empty, "-F", config)
        assert self.spawn("kafka", setup, env).wait() == 0, self.log("kafka")
        self.spawn("kafka", java("kafka.Kafka", f"{config}/server.properties"), env)
        self.wait("kafka")

    def wait(self, name, probe="readinessProbe"):
        [container] = self._release.spec(name)["containers"]
        action = container[probe].get("httpGet") or container[probe]["tcpSocket"]
        [port] = [each["containerPort"] for each in container["ports"] if each["name"] == action["port"]]

        def passes():
            assert self.processes[name].poll() is None, self.log(name)
            with suppress(OSError, httpx.TransportError), socket.create_connection((self.addresses[name], port)):
                return "path" not in action or get(f"http://{self.addresses[name]}:{port}{action['path']}").is_success

        until(passes, lambda: self.log(name))

    def log(self, name):
        return (self._folder / f"{name}.log").read_text()[-3000:]

    def stop(self):
        for name, process in self.processes.items():
            process.kill()
            process.wait()
            print(f"--- {name}\n{self.log(name)}")


_client = httpx.Client(trust_env=False, timeout=60)
get = _client.get
