name: eksroll-yaml
description: A node group that is replaced without an outage, and a workload on it.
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

variables:
  labels:
    app: web

resources:
  workers:
    type: eksroll:RollingNodeGroup
    properties:
      clusterName: ${clusterName}
      nodeRoleArn: ${nodeRoleArn}
      subnetIds: ${subnetIds}
      instanceTypes: [t3.medium]
      scalingConfig: { minSize: 1, desiredSize: 3, maxSize: 6 }
      # This was AL2_x86_64. Changing it is the whole migration.
      amiType: AL2023_x86_64_STANDARD

  web:
    type: kubernetes:apps/v1:Deployment
    properties:
      spec:
        replicas: 3
        selector:
          matchLabels: ${labels}
        template:
          metadata:
            labels: ${labels}
          spec:
            containers:
              - name: web
                image: nginx:1.27
                readinessProbe:
                  httpGet: { path: /, port: 80 }
    options:
      dependsOn:
        - ${workers}

  # A roll never leaves fewer than two of these pods Ready.
  web-budget:
    type: kubernetes:policy/v1:PodDisruptionBudget
    properties:
      spec:
        minAvailable: 2
        selector:
          matchLabels: ${labels}

outputs:
  nodeGroupName: ${workers.nodeGroupName}
