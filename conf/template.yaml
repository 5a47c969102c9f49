defaults:
  - common
  - _self_

out: templates
