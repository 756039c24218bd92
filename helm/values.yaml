image:
  # Required. Build the Dockerfile, and push it where your cluster can pull it.
  repository: ""
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# What the pods log in with. Name a Secret of your own, or give the values and the chart makes one.
credentials:
  # With the keys DATABASE_URL, REDIS_URL and MERIDIAN_SECRET, and if S3 needs them, AWS_ACCESS_KEY_ID and
  # AWS_SECRET_ACCESS_KEY. No other key of it is read.
  existingSecret: ""
  databaseUrl: ""
  # Run Dragonfly with --send_timeout=5, or one frozen pod blocks every other's messages.
  redisUrl: ""
  # Two, with a comma between them, during a rotation.
  secret: ""
  s3AccessKey: ""
  s3SecretKey: ""

# `meridian db init` runs before each install and upgrade. Nothing else gets this credential.
migration:
  # Turn it off to run that command yourself, and keep the credential out of the cluster.
  enabled: true
  # With the key MERIDIAN_ADMIN_DATABASE_URL. For shards on other servers, add a URL for each, after a space.
  existingSecret: ""
  adminDatabaseUrl: ""

# Without a bucket, media and git are off.
s3:
  bucket: ""
  # Amazon S3, if empty.
  endpoint: ""
  publicEndpoint: ""
  region: us-east-1

# Each is created if no community has its host. One that exists is left as it is.
communities: []
#  - host: team.example.com
#    owner: npub1...
#    mode: members

# The addresses or CIDR ranges of the ingress controller's pods, and of any balancer that adds itself to
# X-Forwarded-For. Required with an Ingress.
trustedProxies: []

# The most that any community may allow, and what those in `communities` start with.
uploads:
  maxBlobMb: 50
  maxPushMb: 256

# Other ceilings, such as `maxLimit: 5000`.
ceilings: {}

# Other settings that are no secret, such as `MERIDIAN_LOG_LEVEL: warn`.
settings: {}

ingress:
  enabled: true
  className: ""
  # Every name directly under it goes to the relay, as *.DOMAIN. So do the hosts in `communities`.
  domain: ""
  # The hosts of other communities.
  hosts: []
  # The certificate for all of them. Required, unless TLS ends before the controller.
  tlsSecret: ""
  tlsEndsEarlier: false
  annotations: {}

# Without autoscaling.
replicas: 2

autoscaling:
  enabled: true
  minReplicas: 2
  # Each pod opens up to 29 connections to Postgres.
  maxReplicas: 6
  # Of the CPU that a pod requests.
  targetCpuPercent: 70

disruptionBudget:
  enabled: true
  maxUnavailable: 1

# The period over which a stopping pod closes its connections.
drainSeconds: 30

# For each pod. Its cache, and the point at which it refuses connections, follow the memory limit.
resources:
  requests: { cpu: "1", memory: 2Gi }
  limits: { memory: 2Gi }

# Consumers that get a Deployment of their own, such as [search, audit]. The pods run the rest.
consumers:
  apart: []

# For each of those, and for each job.
workerResources:
  requests: { cpu: 100m, memory: 256Mi }
  limits: { memory: 1Gi }

backup:
  enabled: false
  # In UTC.
  schedule: "17 3 * * *"
  # Every community that is not deleted, if empty.
  hosts: []
  # Archives kept for each.
  keep: 7
  # With the key MERIDIAN_BACKUP_PASSPHRASE.
  existingSecret: ""
  passphrase: ""
  # Otherwise the chart makes a claim, which outlives the release.
  existingClaim: ""
  size: 50Gi
  storageClass: ""

networkPolicy:
  enabled: true
  # The peers that may reach the relay's port. Required with trustedProxies, since any of those that can reach it can
  # claim a client's address. Otherwise any peer may, if it is empty.
  clientsFrom: []
  #  - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: ingress-nginx } }
  # The peers that may read the metrics. By default, any pod in the cluster.
  metricsFrom:
    - namespaceSelector: {}
  # Egress rules. If there are any, the pods reach only these and DNS. Webhooks, push and mirroring need the internet.
  egress: []

monitoring:
  # A ServiceMonitor and a PrometheusRule, which need the Prometheus Operator.
  enabled: false
  # The labels by which your Prometheus selects them.
  labels: {}
  # The dashboard, in a ConfigMap for Grafana's sidecar.
  dashboard: true

# An existing account, for a cloud's workload identity.
serviceAccountName: ""

# These go into every pod and job: a private CA's certificate, say, or a setting from a Secret.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
