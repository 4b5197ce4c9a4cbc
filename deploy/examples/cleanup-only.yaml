# No node groups: something else deletes the machines, and tidyscale removes the
# routes that they leave.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=token
version: 1
# Put back what goes missing from load balancers. The default only reports it.
guard:
  mode: enforce
podCIDRs: [10.244.0.0/16]
hetzner:
  token:
    file: /run/secrets/tidyscale/token
  network: kubernetes
