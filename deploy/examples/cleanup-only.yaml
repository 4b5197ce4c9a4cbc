# No node groups: something else deletes the machines, and tidyscale removes the
# routes that they leave.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=token
version: 1
podCIDRs: [10.244.0.0/16]
hetzner:
  token:
    file: /run/secrets/tidyscale/token
  network: kubernetes
