name: eksroll-ci
description: A node group whose roll is driven by roll.sh.
runtime: yaml

config:
  clusterName:
    type: string
  nodeRoleArn:
    type: string
  subnetIds:
    type: array
    items:
      type: string
  # roll.sh sets this for each stage.
  pauseAfter:
    type: integer
    default: 1

resources:
  workers:
    type: eksroll:index:RollingNodeGroup
    properties:
      clusterName: ${clusterName}
      nodeRoleArn: ${nodeRoleArn}
      subnetIds: ${subnetIds}
      amiType: AL2023_x86_64_STANDARD
      instanceTypes: [m5.large]
      scalingConfig: {minSize: 1, desiredSize: 3, maxSize: 6}
      drain:
        pauseAfter: ${pauseAfter}
        # Stop cleanly before the job's own limit ends it.
        timeout: 50m
