# What to replicate, and where to. Start it with:
#   dmctl start-task task.yaml
# docs/reference/keys.md lists every key.

name: shop
task-mode: incremental  # apply the binlog, from the position under meta

target-database:
  host: 127.0.0.1
  port: 4000
  user: sluice
  password: 'change me' # plain, or encrypted as in DM

mysql-instances:
  - source-id: mysql-01 # as in source.yaml
    # Where the first run starts. Later runs continue from the progress kept in the target.
    meta:
      binlog-name: mysql-bin.000001
      binlog-pos: 4
    # Entries of the sections below, by name. All are optional.
    block-allow-list: shop-only
    route-rules: [to-copy]
    filter-rules: [keep-history]
    syncer-config-name: main

# Which tables to replicate. Names are wildcards, or regular expressions after a ~.
block-allow-list:
  shop-only:
    do-dbs: [shop]
    ignore-tables:
      - db-name: shop
        tbl-name: '~^tmp_\d+$'

# Other names on the target. Without a table-pattern, a route moves a whole schema.
routes:
  to-copy:
    schema-pattern: shop
    target-schema: shop_copy

# Changes to leave out. Like all rules, filters see the source's names.
filters:
  keep-history:
    schema-pattern: shop
    table-pattern: 'audit_*'
    events: [delete, truncate table, drop table]
    action: Ignore

syncers:
  main:
    worker-count: 4     # connections to the target; 1 also keeps the source's commit order

# Limits on the copy, replication and checks. `dmctl throttle` changes them while the task runs.
# throttle:
#   rows-per-second: 20000
#   busy-threads: 30
