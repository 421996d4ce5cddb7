# For files that strangers download: no unsafe pickle, optimizer state, leaked paths or secrets.
version: 1
rules:
  # Source: the names that torch.load(weights_only=True) accepts in PyTorch 2.13. This is no malware scan.
  unsafe-pickle: error
  optimizer-state: error
  leaked-paths: error
  leaked-secrets: error

  # To have each file say what it is, add:
  # required-metadata: [version, license]
