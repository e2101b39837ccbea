interval: 10m
verify:
  - test ! -f broken
