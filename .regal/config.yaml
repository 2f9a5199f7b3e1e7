# "make lint" runs regal over policies/. Its defaults apply, but for these.
rules:
  idiomatic:
    # A directory is named for its layer; the "policyd" above it in the package would be an empty level.
    directory-package-mismatch:
      level: ignore
  style:
    # An evaluation has one part as its input, and passing that to every function would only add noise.
    external-reference:
      level: ignore
  performance:
    # The helpers of a test file are test context too, though their names do not say so.
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
