# Inputs that the module brings along. Those in config.yaml override them.
replicas: 1
