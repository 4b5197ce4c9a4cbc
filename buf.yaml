version: v2
modules:
  - path: proto
lint:
  use: [BASIC]
  # The autoscaler chose these names.
  except:
    - ENUM_VALUE_UPPER_SNAKE_CASE
    - FIELD_LOWER_SNAKE_CASE
    - PACKAGE_DIRECTORY_MATCH
breaking:
  use: [WIRE_JSON]
