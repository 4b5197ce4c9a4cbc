version: 1
hetzner:
  token:
    file: /etc/tidyscale/secrets/token
  network: k8s
  groups:
    - name: workers
      min: 0
      max: 10
      type: cpx32
      location: fsn1
      image: ubuntu-24.04
      userDataFile: /etc/tidyscale/secrets/user-data
podCIDRs:
  - 10.42.0.0/16
guard:
  mode: enforce
