# Values that point the autoscaler's own Helm chart at a standalone release
# named tidyscale in the same namespace.
cloudProvider: externalgrpc
# The chart renders no Deployment without this. It becomes no flag.
autoDiscovery:
  clusterName: unused
extraArgs:
  cloud-config: /etc/externalgrpc/cloud-config.yaml
  # The time that a Node gets to leave its load balancers before its pods are evicted.
  node-delete-delay-after-taint: 60s
extraVolumeMounts:
  - {name: externalgrpc, mountPath: /etc/externalgrpc, readOnly: true}
  - {name: externalgrpc-tls, mountPath: /etc/externalgrpc-tls, readOnly: true}
extraVolumes:
  - {name: externalgrpc, configMap: {name: tidyscale-externalgrpc}}
  - {name: externalgrpc-tls, secret: {secretName: tidyscale-client-tls}}
