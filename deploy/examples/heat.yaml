# The ResourceGroup of a Heat stack made from heat/workers.yaml.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=clouds.yaml
version: 1
# Put back what goes missing from load balancers. The default only reports it.
guard:
  mode: enforce
podCIDRs: [10.244.0.0/16]
openstack:
  cloudsFile: /run/secrets/tidyscale/clouds.yaml
  cloud: openstack
  # The router that carries the pod routes. Leave it out with an overlay network.
  routers: [00000000-0000-0000-0000-000000000000]
  heat:
    - name: workers
      stack: workers
      max: 10
