# With only a plant, the controller watches and records. docs/deploy.md adds the rest step by step,
# and docs/configuration.md lists every key. Paths are relative to this file.
version: 1
plant: plant.yaml
