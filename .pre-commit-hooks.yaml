- id: policylang-check
  name: policylang check
  description: Find mistakes in placement policies.
  entry: policylang check
  language: python
  files: \.policy$
  require_serial: true

- id: policylang-fmt
  name: policylang fmt
  description: Format placement policies.
  entry: policylang fmt
  language: python
  files: \.policy$
  require_serial: true

# A test also depends on its parents, clusters and manifests, so any of those runs them all.
- id: policylang-test
  name: policylang test
  description: Run the test blocks of placement policies.
  entry: policylang test
  language: python
  files: \.(policy|ya?ml|json)$
  pass_filenames: false
