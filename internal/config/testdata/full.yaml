version: 1
hetzner:
  token:
    file: /run/secrets/hcloud/token
  network: k8s
  clusterLabel: cluster=prod
  groups:
    - name: workers
      min: 1
      max: 10
      type: cpx32
      location: fsn1
      image: ubuntu-24.04
      userDataFile: /run/secrets/hcloud/user-data
      reserved:
        memory: 600Mi
openstack:
  cloudConfig: /etc/kubernetes/cloud.conf
  magnum:
    cluster: prod
    groups:
      - name: workers
        max: 5
  heat:
    - name: batch
      stack: batch-nodes
      max: 20
      hourlyPrice: 0.25
      taints:
        - key: batch
          effect: NoSchedule
linode:
  token:
    env: LINODE_TOKEN
  cluster: 4711
  groups:
    - name: edge
      pool: 855500
      min: 1
      max: 3
podCIDRs:
  - 10.42.0.0/16
cleanup:
  drainDelay: 15s
  modes:
    node: enforce
    webhook-dns: report
sweep:
  mode: off
guard:
  mode: enforce
webhooks:
  - name: dns
    url: https://dns.example.com/hooks/tidyscale
    secret:
      env: WEBHOOK_SECRET
