# yaml-language-server: $schema=config.schema.json
prefix: "PREFIX"
# State stays on this machine, in terrace's home folder.
cloud: local

sources:
  # A folder, or a git repository whose tags are its releases.
  - url: ./source

steps:
  - name: net
    type: terraform
    modules:
      - name: main
        source: starter/network
        inputs:
          cidr: 10.0.0.0/16

  - name: apps
    type: terraform
    modules:
      - name: web
        source: starter/service
        inputs:
          # This tag reads an output of the step above.
          subnet: "{{ .output.net.main.subnet }}"
          replicas: 2
