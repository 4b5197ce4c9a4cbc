# What the plain manifests are rendered with. An overlay replaces the image and
# supplies the ConfigMap, so that kustomize restarts the pod when it changes.
image: tidyscale
autoscaler:
  tag: v1.34.3
secrets: [tidyscale]
extraArgs: [--config=/etc/tidyscale/config/tidyscale.yaml]
extraVolumes:
  - {name: config, configMap: {name: tidyscale}}
extraVolumeMounts:
  - {name: config, mountPath: /etc/tidyscale/config, readOnly: true}
