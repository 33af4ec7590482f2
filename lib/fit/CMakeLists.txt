sluice_module(fit USES sluice_sql sluice_binlog)
