# One MySQL or MariaDB server to replicate from. Register it with:
#   dmctl operate-source create source.yaml
# docs/reference/keys.md lists every key.

source-id: mysql-01     # the name that task files use for this server

# Follow GTIDs, so that a task can go on after the source fails over. Needs gtid_mode=ON.
enable-gtid: false

from:
  host: 127.0.0.1
  port: 3306
  user: sluice          # needs REPLICATION SLAVE, REPLICATION CLIENT and SELECT
  password: 'change me' # plain, or encrypted as in DM
  # security:
  #   mode: VERIFY_IDENTITY # as MySQL's ssl-mode; a remote server with no TLS needs DISABLED
  #   ssl-ca: /etc/sluice/ca.pem

# A lost connection or a deadlock is retried, with a delay that doubles between these two.
checker:
  backoff-min: 200ms
  backoff-max: 5s
