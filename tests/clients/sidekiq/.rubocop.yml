AllCops:
  NewCops: enable
  SuggestExtensions: false
  TargetRubyVersion: 3.1

# Each assertion counts as several branches.
Metrics/AbcSize:
  Enabled: false
