"""Stands in for what is not OpenStack: etcd's discovery service, and the Heat agent in each node.

While run/hold exists, booting nodes never report. While run/fail exists, they report failure.
"""

import http.server
import threading
import time

import lab

RESEND_AFTER_SECONDS = 20


class Discovery(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        asks_size = self.path.endswith("/_config/size")
        self.wfile.write(b'{"node":{"value":"1"}}' if asks_size else b"http://127.0.0.1:2379/lab")


def report(client, deployment):
    config = client.get("heat", "/software_configs/" + deployment["config_id"])["software_config"]
    inputs = {item["name"]: item.get("value") for item in config["inputs"]}
    failed = (lab.DIRECTORY / "run/fail").exists()
    client.call(
        "heat",
        "POST",
        f"/stacks/{inputs['deploy_stack_id']}/resources/{inputs['deploy_resource_name']}/signal",
        {"deploy_status_code": int(failed), "deploy_stdout": "", "deploy_stderr": ""},
    )


def main():
    discovery = http.server.HTTPServer(("127.0.0.1", 2379), Discovery)
    threading.Thread(target=discovery.serve_forever, daemon=True).start()
    client, reported = None, {}
    while True:
        time.sleep(2)
        if (lab.DIRECTORY / "run/hold").exists():
            continue
        try:
            client = client or lab.Client("demo")
            for deployment in client.get("heat", "/software_deployments")["software_deployments"]:
                since = time.time() - reported.get(deployment["id"], 0)
                if deployment["status"] == "IN_PROGRESS" and since >= RESEND_AFTER_SECONDS:
                    reported[deployment["id"]] = time.time()
                    report(client, deployment)
        except Exception as error:  # A stack went away, or the token expired.
            print(error, flush=True)
            client = None


if __name__ == "__main__":
    main()
