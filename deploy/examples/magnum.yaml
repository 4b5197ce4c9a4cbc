# Node groups of a Magnum cluster, signing in as its cloud controller manager
# does. Routes are cleaned on the router that the file's router-id names.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=cloud.conf
version: 1
# Put back what goes missing from load balancers. The default only reports it.
guard:
  mode: enforce
podCIDRs: [10.100.0.0/16]
openstack:
  cloudConfig: /run/secrets/tidyscale/cloud.conf
  magnum:
    cluster: production
    groups:
      - name: default-worker
        min: 1
        max: 10
