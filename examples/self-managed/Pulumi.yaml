name: eksroll-self-managed
description: An Auto Scaling group of EKS nodes that is replaced without an outage.
runtime: yaml

config:
  clusterName:
    type: string
  # A launch template whose user data joins the cluster, and whose role has an access entry.
  templateId:
    type: string
  subnetIds:
    type: array
    items:
      type: string

resources:
  workers:
    type: eksroll:RollingAutoScalingGroup
    properties:
      clusterName: ${clusterName}
      launchTemplate:
        id: ${templateId}
        # Another number starts a second group, moves the pods, and deletes this one.
        version: "1"
      vpcZoneIdentifiers: ${subnetIds}
      minSize: 1
      desiredCapacity: 3
      maxSize: 6
      tags:
        - key: kubernetes.io/cluster/${clusterName}
          value: owned
          propagateAtLaunch: true

outputs:
  groupName: ${workers.name}
