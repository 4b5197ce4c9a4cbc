# One pool of an LKE cluster. Turn LKE's own autoscaler off for that pool.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=token
version: 1
# Put back what goes missing from load balancers. The default only reports it.
guard:
  mode: enforce
linode:
  token:
    file: /run/secrets/tidyscale/token
  cluster: 12345
  groups:
    - name: workers
      pool: 67890
      min: 1
      max: 10
