# No node groups: something else deletes the machines, and tidyscale removes the
# routes that they leave.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=token
version: 1
# Put back what goes missing from load balancers. The default only reports it.
guard:
  mode: enforce
# Take a Node out of its load balancers when the other tool cordons it.
cleanup:
  earlyDetach:
    onCordon: true
podCIDRs: [10.244.0.0/16]
hetzner:
  token:
    file: /run/secrets/tidyscale/token
  network: kubernetes
