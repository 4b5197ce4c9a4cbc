"""A small REST client for the lab's own scripts."""

import os
import pathlib

import requests

DIRECTORY = pathlib.Path(os.environ["TIDYSCALE_LAB"])
PASSWORD = "lab-only-pw"
KEYSTONE = "http://127.0.0.1:5000/v3"
PLAIN_NEUTRON = "http://127.0.0.1:9697"

# The catalog: each service's name, type and address.
SERVICES = {
    "keystone": ("identity", KEYSTONE),
    "glance": ("image", "http://127.0.0.1:9292"),
    "placement": ("placement", "http://127.0.0.1:8778"),
    "neutron": ("network", "http://127.0.0.1:9696"),
    "nova": ("compute", "http://127.0.0.1:8774/v2.1"),
    "heat": ("orchestration", "http://127.0.0.1:8004/v1/%(project_id)s"),
    "magnum": ("container-infra", "http://127.0.0.1:9511/v1"),
    "octavia": ("load-balancer", "http://127.0.0.1:9876"),
}


class Client:
    """Signs in as a user, to the project of the same name."""

    def __init__(self, name):
        who = {"name": name, "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": {**who, "password": PASSWORD}}}
        auth = {"identity": identity, "scope": {"project": who}}
        reply = requests.post(KEYSTONE + "/auth/tokens", json={"auth": auth}, timeout=300)
        reply.raise_for_status()
        self.token = reply.headers["X-Subject-Token"]
        self.project = reply.json()["token"]["project"]["id"]

    def call(self, service, method, path, body=None, upload=None):
        url = SERVICES[service][1] % {"project_id": self.project} + path
        headers = {"X-Auth-Token": self.token, "Accept": "application/json"}
        if service == "magnum":
            headers["OpenStack-API-Version"] = "container-infra 1.10"
        if upload:
            headers["Content-Type"] = "application/octet-stream"
        reply = requests.request(method, url, json=body, data=upload, headers=headers, timeout=300)
        if not reply.ok:
            raise RuntimeError(f"{method} {url}: {reply.status_code} {reply.text[:800]}")
        return reply.json() if reply.content else None

    def get(self, service, path):
        return self.call(service, "GET", path)

    def find(self, service, path, name):
        """Returns the item of a collection that has this name, or None."""
        items = self.get(service, path)[path.rpartition("/")[2]]
        return next((item for item in items if item.get("name") == name), None)

    def ensure(self, service, path, **fields):
        """Returns the id of the item with that name, which it creates if need be."""
        key = path.rpartition("/")[2].removesuffix("s")
        item = self.find(service, path, fields["name"]) or self.call(service, "POST", path, {key: fields})[key]
        return item["id"]
