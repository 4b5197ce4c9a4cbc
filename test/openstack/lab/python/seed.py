"""Fills a new lab. Usage: seed identity|admin_endpoints|cloud|cluster"""

import json
import sys
import time

import pymysql

import lab


def identity():
    """Users, roles and the catalog."""
    admin = lab.Client("admin")

    def make(kind, **fields):
        return admin.ensure("keystone", f"/{kind}s", **fields)

    def grant(scope, user, *roles):
        for role in roles:
            admin.call("keystone", "PUT", f"{scope}/users/{user}/roles/{make('role', name=role)}")

    make("role", name="heat_stack_user")
    for name, roles in {"service": ["admin", "service"], "demo": ["member", "load-balancer_member"]}.items():
        user = make("user", name=name, password=lab.PASSWORD, domain_id="default")
        grant("/projects/" + make("project", name=name, domain_id="default"), user, *roles)
    for name in "heat", "magnum":
        domain = make("domain", name=name)
        grant("/domains/" + domain, make("user", name=name + "_admin", password=lab.PASSWORD, domain_id=domain), "admin")

    for name, (kind, url) in lab.SERVICES.items():
        service = make("service", name=name, type=kind)
        if admin.get("keystone", "/endpoints?service_id=" + service)["endpoints"]:
            continue
        for interface in "public", "internal":
            endpoint = {"service_id": service, "interface": interface, "region_id": "RegionOne", "url": url}
            admin.call("keystone", "POST", "/endpoints", {"endpoint": endpoint})


def admin_endpoints():
    """The same services, but for the Neutron that has no extraroute-atomic."""
    admin = lab.Client("admin")
    for name, (_, url) in lab.SERVICES.items():
        service = admin.find("keystone", "/services", name)["id"]
        if admin.get("keystone", "/endpoints?interface=admin&service_id=" + service)["endpoints"]:
            continue
        url = lab.PLAIN_NEUTRON if name == "neutron" else url
        endpoint = {"service_id": service, "interface": "admin", "region_id": "RegionOne", "url": url}
        admin.call("keystone", "POST", "/endpoints", {"endpoint": endpoint})


def cloud():
    """A flavor, an external network and an image."""
    admin = lab.Client("admin")
    admin.ensure("nova", "/flavors", name="m1.small", vcpus=2, ram=2048, disk=10)
    network = admin.ensure("neutron", "/v2.0/networks", name="public", **{"router:external": True})
    admin.ensure("neutron", "/v2.0/subnets", name="public", network_id=network,
                 ip_version=4, cidr="203.0.113.0/24", enable_dhcp=False)
    if not admin.get("glance", "/v2/images?name=fcos&status=active")["images"]:
        image = admin.call("glance", "POST", "/v2/images", {
            "name": "fcos", "visibility": "public", "os_distro": "fedora-coreos",
            "disk_format": "raw", "container_format": "bare",
        })
        admin.call("glance", "PUT", f"/v2/images/{image['id']}/file", upload=bytes(1024))


def wait_for(what, condition):
    for _ in range(600):
        if result := condition():
            return result
        time.sleep(2)
    raise TimeoutError(what)


def cluster():
    """The Magnum cluster, with the node groups default-worker and extra."""
    demo = lab.Client("demo")

    def make(path, **fields):
        if not demo.find("magnum", path, fields["name"]):
            demo.call("magnum", "POST", path, fields)
        # The conductor writes the record only after the 202.
        wait_for(path, lambda: demo.find("magnum", path, fields["name"]))

    def settle(path):
        wait_for(path, lambda: (demo.get("magnum", path)["status"] or "").endswith(("COMPLETE", "FAILED")))
        made = demo.get("magnum", path)
        if made["status"].endswith("FAILED"):
            raise RuntimeError(f"{path}: {made['status']}: {made['status_reason']}")
        return made

    make("/clustertemplates", name="fcos", coe="kubernetes", image_id="fcos", external_network_id="public",
         flavor_id="m1.small", master_flavor_id="m1.small", network_driver="calico", dns_nameserver="127.0.0.1",
         floating_ip_enabled=False, master_lb_enabled=False, docker_storage_driver="overlay2")
    make("/clusters", name="lab", cluster_template_id="fcos", master_count=1, node_count=2, create_timeout=60)
    made = settle("/clusters/lab")
    make("/clusters/lab/nodegroups", name="extra", role="worker", node_count=1, min_node_count=0, max_node_count=30)
    settle("/clusters/lab/nodegroups/extra")

    ids = {"cluster": made["uuid"], "stack": made["stack_id"], "project": demo.project}
    (lab.DIRECTORY / "state/ids.json").write_text(json.dumps(ids))
    write_cloud_config(made["uuid"])


def write_cloud_config(cluster_id):
    """Writes what a node finds in /etc/kubernetes/cloud-config. No API shows the trustee's password."""
    database = pymysql.connect(unix_socket=str(lab.DIRECTORY / "run/mysql.sock"), user="root", database="magnum")
    with database, database.cursor() as cursor:
        cursor.execute("select trustee_user_id, trustee_password, trust_id from cluster where uuid = %s", cluster_id)
        user, password, trust = cursor.fetchone()
    (lab.DIRECTORY / "state/cloud-config").write_text(
        f"[Global]\nauth-url={lab.KEYSTONE}\nuser-id={user}\npassword={password}\ntrust-id={trust}\nregion=RegionOne\n"
    )


if __name__ == "__main__":
    {"identity": identity, "admin_endpoints": admin_endpoints, "cloud": cloud, "cluster": cluster}[sys.argv[1]]()
