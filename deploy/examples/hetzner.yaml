# Two groups of Hetzner Cloud servers. The user data joins a server to the cluster.
#
#   kubectl -n tidyscale create secret generic tidyscale --from-file=token --from-file=user-data
version: 1
# Put back what goes missing from load balancers. The default only reports it.
guard:
  mode: enforce
podCIDRs: [10.244.0.0/16]
hetzner:
  token:
    file: /run/secrets/tidyscale/token
  network: kubernetes
  groups:
    - name: workers
      min: 1
      max: 10
      type: cpx32
      location: fsn1
      image: ubuntu-24.04
      userDataFile: /run/secrets/tidyscale/user-data
    - name: arm
      max: 5
      type: cax21
      location: nbg1
      image: ubuntu-24.04
      userDataFile: /run/secrets/tidyscale/user-data
