apiVersion: v2
name: tidyscale
description: A cluster-autoscaler provider for OpenStack, Hetzner and Linode that leaves no route or load-balancer entry behind
type: application
version: 0.1.0
keywords: [cluster-autoscaler, openstack, hetzner, linode]
