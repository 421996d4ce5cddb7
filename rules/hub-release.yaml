# For files that strangers download: no unsafe pickle, optimizer state or leaked paths.
version: 1
rules:
  # Source: the names that torch.load(weights_only=True) accepts in PyTorch 2.13. This is no malware scan.
  unsafe-pickle: error
  optimizer-state: error
  leaked-paths: error

  # To have each file say what it is, add:
  # required-metadata: [version, license]
